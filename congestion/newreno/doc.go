// Package newreno is the congestion controller of RFC 9002, registered as
// "newreno". It is the simplest of the built-in ones, and the baseline for the rest.
//
// Of Plait's packages it imports only congestion and its internals.
package newreno
