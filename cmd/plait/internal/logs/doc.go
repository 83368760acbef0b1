// Package logs is the relay's log: structured, free of tokens, and never in the
// way of the loop that writes to it.
//
// It imports only the standard library.
package logs
