// Package cid keeps the connection IDs of one path: those that this end issued,
// and those that the peer did. It imports only packet and rangeset of Plait's.
// https://www.rfc-editor.org/rfc/rfc9000#section-5.1
package cid

import (
	"encoding/binary"

	"github.com/plait-quic/plait/packet"
)

// Len is the size of every ID that this end issues.
const Len = 8

// A Local is an ID that this end issued.
type Local uint64

// Parse returns the ID in b, which has [Len] bytes.
func Parse(b []byte) Local { return Local(binary.BigEndian.Uint64(b)) }

// ConnID returns the ID as it is on the wire.
func (id Local) ConnID() packet.ConnID {
	var b [Len]byte
	binary.BigEndian.PutUint64(b[:], uint64(id))
	return packet.NewConnID(b[:])
}

// A Registry routes datagrams to one connection.
type Registry interface {
	// Issue returns a new ID that leads to the connection until Forget.
	Issue() Local
	Forget(Local)
	// Token returns the stateless reset token of an issued ID.
	Token(Local) packet.ResetToken
	// Watch makes a datagram that ends in token a stateless reset of the
	// connection, until Unwatch.
	Watch(packet.ResetToken)
	Unwatch(packet.ResetToken)
}
