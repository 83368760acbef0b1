// Package cubic is CUBIC (RFC 9438) with HyStart++ (RFC 9406), registered as
// "cubic".
//
// Of Plait's packages it imports only congestion and its internals.
package cubic
