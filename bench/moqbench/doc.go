// Package moqbench measures any MoQT relay by the method of "Media over QUIC
// Relay Benchmark Methodology" (draft-evens-moq-bench).
//
// A [Profile] describes tracks. [Run] publishes them through a relay, to
// subscribers or within meetings, and reports what arrived and when. [Search]
// finds the largest load that loses nothing.
//
// Every client has a connection of its own. They live on a few event loops,
// without a goroutine each, so the same code runs on sockets and in netsim.
//
// The package may import moqt, transport and internal/textfile.
package moqbench
