// Package h3 is the wire format of as much HTTP/3 as WebTransport needs: frames,
// capsules, settings, and field sections without a dynamic table. Its parsers take
// bytes in pieces of any size, and know nothing of connections.
//
// Of Plait's packages it imports packet.
package h3
