package paths

import (
	"slices"
	"time"

	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/transport/internal/outbox"
	"github.com/plait-quic/plait/transport/internal/recovery"
)

// answerTimeout is how long an abandoned path is kept for a peer that has heard
// of that, but does not abandon it in turn.
const answerTimeout = 10 * time.Second

// Abandon closes a path at the application's request, as soon as both ends are
// known to have another that works.
func (s *Set) Abandon(now time.Time, p *Path) error {
	if !slices.ContainsFunc(s.Live, func(other *Path) bool { return other != p && !other.leaving }) {
		return ErrLast
	}
	p.leaving = true
	s.leaving = true
	s.leave(now)
	return nil
}

// leave closes the paths that the application is done with, once another works.
func (s *Set) leave(now time.Time) {
	stays := func(p *Path) bool { return !p.leaving && p.Healthy() && !p.doubted }
	if !s.leaving || !slices.ContainsFunc(s.Live, stays) {
		return
	}
	s.leaving = false
	for i := len(s.Live) - 1; i >= 0; i-- {
		if p := s.Live[i]; p.leaving {
			s.abandon(now, p.slot, packet.ApplicationAbandonPath)
		}
	}
}

// giveUp ends a path that failed validation. A server with no better one goes on
// trying instead, since its client may have left all others for this one.
func (s *Set) giveUp(now time.Time, p *Path) {
	if !s.env.Client && !slices.ContainsFunc(s.Live, func(other *Path) bool { return other != p && other.Healthy() }) {
		s.validate(now, p.Active)
		return
	}
	s.abandon(now, p.slot, packet.PathUnstableOrPoor)
	if !slices.ContainsFunc(s.Live, func(other *Path) bool { return !other.leaving }) {
		for _, other := range s.Live {
			other.leaving = false // its replacement is not coming
		}
	}
}

// https://datatracker.ietf.org/doc/html/draft-ietf-quic-multipath-21#section-3.4
func (s *Set) abandon(now time.Time, sl *slot, code packet.ErrorCode) {
	if sl.abandoned {
		return
	}
	sl.abandoned = true
	if p := sl.path; p != nil {
		isPath := func(other *Path) bool { return other == p }
		s.Live, s.Eligible = slices.DeleteFunc(s.Live, isPath), slices.DeleteFunc(s.Eligible, isPath)
		s.ended = append(s.ended, p)
		s.env.Queue.RemoveLane(&p.Lane)
		p.Sender.GiveUp(recovery.Application)
		p.Acks.Hurry(now)
	}
	if uint64(sl.id) > s.peerMax {
		// The peer would not know of such an ID, and nothing was sent with it: it stays unused.
		s.slots[slices.Index(s.slots, sl)] = &slot{id: sl.id, held: sl.held}
		return
	}
	s.abandoned = append(s.abandoned, sl)
	if sl.path != nil {
		s.Closing = append(s.Closing, sl.path)
	}
	sl.held.Close(s.env.Registry)
	s.env.Control.Push(outbox.Ref{Kind: outbox.PathAbandon, ID: uint64(sl.id), Offset: uint64(code)})
}

func (s *Set) onAbandon(now time.Time, sl *slot) error {
	// A peer that names an ID has room for it.
	s.peerMax = max(s.peerMax, uint64(sl.id))
	s.abandon(now, sl, packet.NoError)
	sl.forgetAt = Earliest(sl.forgetAt, now.Add(3*s.PTO()))
	return s.viable()
}

// forget drops the abandoned paths whose packets have had time to arrive, and
// allows as many new path IDs.
func (s *Set) forget(now time.Time) {
	before := len(s.slots)
	s.abandoned = slices.DeleteFunc(s.abandoned, func(sl *slot) bool {
		if !due(sl.forgetAt, now) {
			return false
		}
		sl.issued.Close(s.env.Registry)
		s.slots = slices.DeleteFunc(s.slots, func(other *slot) bool { return other == sl })
		s.Closing = slices.DeleteFunc(s.Closing, func(p *Path) bool { return p.slot == sl })
		return true
	})
	if len(s.slots) < before && s.Multipath {
		s.fillSlots()
		s.env.Control.Push(outbox.Ref{Kind: outbox.MaxPathID})
		s.Supply()
	}
}
