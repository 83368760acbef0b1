// Package packet is QUIC's wire format: integers, headers, frames and transport
// parameters, for versions 1 and 2 and the datagram, multipath, ACK frequency
// and reliable reset extensions.
//
// Encoders append to a slice. Decoders return views of their input and allocate
// nothing. The package imports nothing else of Plait's.
package packet
