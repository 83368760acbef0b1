// Package schedtest checks that a scheduler keeps its side of the interface, and
// that connections work with it.
//
// Of Plait's packages it imports scheduler, transport and netsim.
package schedtest
