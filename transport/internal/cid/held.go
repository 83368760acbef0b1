package cid

import (
	"slices"

	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/transport/internal/rangeset"
)

const (
	// Limit is this end's active_connection_id_limit.
	Limit = 4
	// maxRetiring bounds the retirements that the peer has yet to acknowledge.
	// https://www.rfc-editor.org/rfc/rfc9000#section-5.1.2-6
	maxRetiring = 4 * Limit
	// maxHoles bounds what is remembered of sequence numbers that never came.
	maxHoles = 4 * Limit
)

// A Remote is an ID that the peer issued.
type Remote struct {
	ID       packet.ConnID
	Sequence uint64
	// Retired tells whoever uses the ID to take another.
	Retired bool

	token    packet.ResetToken
	hasToken bool
	used     bool
}

// Held is the IDs by which one path reaches the peer. The zero value has none.
type Held struct {
	active        []*Remote
	seen          rangeset.Set
	retirePriorTo uint64
	// Retiring are the sequence numbers whose retirement is unacknowledged.
	Retiring []uint64
}

// Add takes an ID from a frame, or from the handshake.
// https://www.rfc-editor.org/rfc/rfc9000#section-19.15
func (h *Held) Add(r Registry, f *packet.NewConnectionID) error {
	for _, known := range h.active {
		if same := known.Sequence == f.Sequence; same != (known.ID == f.ID) || same && known.hasToken && known.token != f.Token {
			return packet.ProtocolViolation.Because("a connection ID was issued twice, differently")
		}
	}
	if !h.seen.Covers(f.Sequence, f.Sequence+1) {
		h.seen.Add(f.Sequence, f.Sequence+1)
		h.active = append(h.active, &Remote{ID: f.ID, Sequence: f.Sequence, token: f.Token, hasToken: true})
	}
	h.retirePriorTo = max(h.retirePriorTo, f.RetirePriorTo)
	for i := len(h.active) - 1; i >= 0; i-- {
		if h.active[i].Sequence < h.retirePriorTo {
			h.Retire(r, h.active[i])
		}
	}
	if len(h.seen) > maxHoles && h.seen[1].Start <= h.retirePriorTo {
		h.seen.Add(0, h.seen[1].Start) // the peer has withdrawn these, and will not repeat them
	}
	if len(h.active) > Limit || len(h.Retiring) > maxRetiring || len(h.seen) > maxHoles {
		return packet.ConnectionIDLimitError.Because("too many connection IDs")
	}
	return nil
}

// First takes the ID of the handshake, which is in use from the start.
func (h *Held) First(id packet.ConnID) *Remote {
	h.seen.Add(0, 1)
	h.active = append(h.active, &Remote{ID: id, used: true})
	return h.active[0]
}

// SetToken gives an ID that is in use its stateless reset token.
func (id *Remote) SetToken(r Registry, token packet.ResetToken) {
	id.token, id.hasToken = token, true
	r.Watch(token)
}

// Take returns the oldest ID that has never been used, or nil.
func (h *Held) Take(r Registry) *Remote {
	var oldest *Remote
	for _, id := range h.active {
		if !id.used && (oldest == nil || id.Sequence < oldest.Sequence) {
			oldest = id
		}
	}
	if oldest != nil {
		oldest.used = true
		r.Watch(oldest.token)
	}
	return oldest
}

// Retire gives an ID back to the peer.
func (h *Held) Retire(r Registry, id *Remote) {
	if !id.Retired {
		id.drop(r)
		h.active = slices.DeleteFunc(h.active, func(other *Remote) bool { return other == id })
		h.Retiring = append(h.Retiring, id.Sequence)
	}
}

// OnRetired notes that the peer has heard of a retirement.
func (h *Held) OnRetired(sequence uint64) {
	h.Retiring = slices.DeleteFunc(h.Retiring, func(s uint64) bool { return s == sequence })
}

// Close drops every ID without telling the peer.
func (h *Held) Close(r Registry) {
	for _, id := range h.active {
		id.drop(r)
	}
	h.active, h.Retiring = nil, nil
}

func (id *Remote) drop(r Registry) {
	if id.Retired = true; id.used && id.hasToken {
		r.Unwatch(id.token)
	}
}
