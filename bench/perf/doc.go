// Package perf measures bulk transfer with the "perf" protocol, which other
// QUIC stacks speak too.
//
// On a bidirectional stream the client sends the size that it wants as 8 bytes,
// big-endian, then its upload, then FIN. The server answers with that many bytes.
// https://datatracker.ietf.org/doc/html/draft-banks-quic-performance-00
//
// It uses only the blocking API of transport, as an application would.
package perf
