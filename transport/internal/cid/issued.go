package cid

import (
	"slices"

	"github.com/plait-quic/plait/packet"
)

type issuedID struct {
	id       Local
	sequence uint64
}

// Issued is the IDs by which the peer can reach one path. The zero value has none.
type Issued struct {
	ids []issuedID
	// next numbers the next ID, and announced the next that the peer cannot know.
	next, announced uint64
}

// Len counts the IDs that the peer has not retired.
func (is *Issued) Len() int { return len(is.ids) }

// Next returns the sequence number of the next ID.
func (is *Issued) Next() uint64 { return is.next }

// Has reports whether id leads to the path.
func (is *Issued) Has(id Local) bool {
	for i := range is.ids {
		if is.ids[i].id == id {
			return true
		}
	}
	return false
}

// Add issues an ID, and returns its sequence number.
func (is *Issued) Add(r Registry) uint64 {
	is.ids = append(is.ids, issuedID{r.Issue(), is.next})
	is.next++
	return is.next - 1
}

// Announce returns an ID for telling the peer, unless it has been retired.
func (is *Issued) Announce(sequence uint64) (id Local, ok bool) {
	i := is.index(sequence)
	if i < 0 {
		return 0, false
	}
	is.announced = max(is.announced, sequence+1)
	return is.ids[i].id, true
}

func (is *Issued) index(sequence uint64) int {
	return slices.IndexFunc(is.ids, func(e issuedID) bool { return e.sequence == sequence })
}

// Retire takes the peer's word, in a packet sent to via, that it is done with an ID.
// https://www.rfc-editor.org/rfc/rfc9000#section-19.16
func (is *Issued) Retire(r Registry, sequence uint64, via Local) error {
	if sequence >= is.announced {
		return packet.ProtocolViolation.Because("retirement of a connection ID that was never issued")
	}
	i := is.index(sequence)
	if i < 0 {
		return nil
	}
	if is.ids[i].id == via {
		return packet.ProtocolViolation.Because("retirement of the packet's own connection ID")
	}
	r.Forget(is.ids[i].id)
	is.ids = slices.Delete(is.ids, i, i+1)
	return nil
}

// Close withdraws every ID.
func (is *Issued) Close(r Registry) {
	for _, e := range is.ids {
		r.Forget(e.id)
	}
	is.ids = nil
}
