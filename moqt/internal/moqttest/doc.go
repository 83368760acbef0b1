// Package moqttest has what the tests of moqt and its relay share: clients in
// netsim, objects whose payload follows from their place, and a record of what a
// subscriber saw.
//
// Only tests import it.
package moqttest
