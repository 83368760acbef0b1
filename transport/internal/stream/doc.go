// Package stream is QUIC's streams: their buffers, states, messages and flow
// control. A [Set] holds those of one connection, takes their frames as they
// arrive, and offers their data through a send queue.
//
// It knows nothing of packets, paths or clocks.
package stream
