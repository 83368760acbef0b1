package paths

import (
	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport/internal/cid"
	"github.com/plait-quic/plait/transport/internal/outbox"
)

// activeIDs is how many connection IDs a path in use is given: enough to move
// a few times before a replacement arrives. An unused path ID gets one.
const activeIDs = cid.Limit

// IssueEarly issues an ID of path 0 that the handshake announces.
func (s *Set) IssueEarly() cid.Local {
	issued := &s.slots[0].issued
	sequence := issued.Add(s.env.Registry)
	id, _ := issued.Announce(sequence)
	if sequence == 0 {
		s.Live[0].Active.via = id
	}
	return id
}

// Lookup returns the ID of the path that dest leads to, and the path if it has
// been used.
func (s *Set) Lookup(dest cid.Local) (id scheduler.PathID, p *Path, ok bool) {
	for _, sl := range s.slots {
		if sl.issued.Has(dest) {
			return sl.id, sl.path, true
		}
	}
	return 0, nil, false
}

// Begin follows the handshake's completion, which lets connection IDs be issued.
func (s *Set) Begin() {
	s.begun = true
	s.Supply()
}

// Supply issues connection IDs ahead of need, and gives links those of the peer.
// https://datatracker.ietf.org/doc/html/draft-ietf-quic-multipath-21#section-3.2.1
func (s *Set) Supply() {
	if !s.begun {
		return
	}
	for _, sl := range s.slots {
		if sl.abandoned || uint64(sl.id) > s.peerMax {
			continue
		}
		want := 1
		if sl.path != nil {
			want = s.idsPerPath
			s.address(sl.path)
		}
		for sl.issued.Len() < want {
			s.env.Control.Push(outbox.Ref{Kind: outbox.NewConnectionID, ID: uint64(sl.id), Offset: sl.issued.Add(s.env.Registry)})
		}
		if sl.backup && sl.statuses == 0 {
			s.announceStatus(sl)
		}
	}
}

// address gives a connection ID to each link that lacks one, the active first.
func (s *Set) address(p *Path) {
	// A client opens a path only once the server is able to answer on it.
	if s.env.Client && p.ID != 0 && (!s.Peer.Confirmed || !p.slot.reachable) {
		return
	}
	give := func(l *Link) {
		if l.Dest == nil || l.Dest.Retired {
			l.Dest = p.slot.held.Take(s.env.Registry)
		}
	}
	give(p.Active)
	for _, l := range p.Links {
		if give(l); p.Active.Dest == nil {
			p.Active.Dest = l.Dest // as in moveTo
		}
	}
}

func (s *Set) onNewID(sl *slot, f *packet.NewConnectionID) error {
	if s.anonymous() {
		return packet.ProtocolViolation.Because("a new connection ID from a peer that uses none")
	}
	retiring := len(sl.held.Retiring)
	if err := sl.held.Add(s.env.Registry, f); err != nil {
		return err
	}
	s.announceRetirements(sl, retiring)
	if sl.path != nil {
		s.address(sl.path)
	}
	return nil
}

// anonymous reports whether the peer's connection ID is empty.
func (s *Set) anonymous() bool {
	if s.Multipath || len(s.Live) == 0 {
		return false
	}
	dest := s.Live[0].Active.Dest
	return dest != nil && dest.ID.Len() == 0
}

// retire gives up a link's connection ID, unless another link shares it.
func (s *Set) retire(p *Path, l *Link) {
	dest := l.Dest
	l.Dest = nil
	for _, other := range p.Links {
		if other.Dest == dest {
			return
		}
	}
	if dest != nil {
		retiring := len(p.slot.held.Retiring)
		p.slot.held.Retire(s.env.Registry, dest)
		s.announceRetirements(p.slot, retiring)
	}
}

// Rotate moves a path on to a fresh connection ID, if the peer has issued one.
// https://www.rfc-editor.org/rfc/rfc9000#section-9.5-8
func (s *Set) Rotate(p *Path) {
	if fresh := p.slot.held.Take(s.env.Registry); fresh != nil {
		s.retire(p, p.Active)
		p.Active.Dest = fresh
	}
}

func (s *Set) announceRetirements(sl *slot, from int) {
	for _, sequence := range sl.held.Retiring[from:] {
		s.env.Control.Push(outbox.Ref{Kind: outbox.RetireConnectionID, ID: uint64(sl.id), Offset: sequence})
	}
}
