// Package crypto protects QUIC packets, as RFC 9001 and the multipath extension
// specify: packet and header protection, key update, Retry integrity, address
// and stateless reset tokens, and the handshake, which is crypto/tls's.
//
// Packets are sealed and opened in place. Nothing here is safe for concurrent
// use unless it says so. The package imports only packet of Plait's.
package crypto
