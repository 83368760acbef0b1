// Package selfsigned makes certificates for servers that were given none, and
// lets clients trust one by its fingerprint.
//
// It imports only the standard library.
package selfsigned
