// Package netsim runs the whole stack, real packets and real cryptography, on a
// simulated network in virtual time. A seed decides everything that the network
// does, so sizes and times repeat exactly.
//
// The network is an ideal core with a [Host] attached to it either directly or
// through links. A datagram climbs its sender's [Link] and descends its
// receiver's. A host runs ordinary [transport.Endpoint] values, which are used
// through their event face: nothing may block in virtual time. [NewPair] sets up
// the usual case of one client and one server.
//
// [RealTime] runs the same links on the wall clock, between UDP sockets or
// between in-memory [net.PacketConn] values.
//
// The package imports transport and the packages below it.
package netsim
