// Package transport is multipath QUIC.
//
// It has two faces. Most programs want the blocking one: [Dial] and [Listen]
// give a [Conn], whose [Stream] is a net.Conn, and which any goroutine may use.
//
// The event face is for servers with many connections, and for simulation.
// [Endpoint.Serve] and [Loop.Dial] give an [EventConn], which calls a [Handler]
// on its [Loop] and never blocks. The blocking face is built on it.
//
// A connection is a set of paths, each with its own congestion controller. A
// client names its paths in [Config.Paths]. Which bytes take which path is up to
// a scheduler, steered by the directives that messages carry: see the packages
// scheduler and congestion. A peer without multipath gets plain QUIC.
//
// Of Plait's packages it imports packet, crypto, congestion and scheduler.
package transport
