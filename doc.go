// Package plait is the root of a multipath QUIC stack whose path scheduler knows
// what the bytes mean. It holds no code. Start with package transport, or with
// package moqt for Media over QUIC.
package plait
