package paths

import (
	"math"
	"slices"
	"time"

	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/transport/internal/dgram"
	"github.com/plait-quic/plait/transport/internal/recovery"
)

const (
	// degradedAfter is how many probe timeouts in a row are reported to the
	// application. Data avoids the path from the first.
	degradedAfter = 2
	// checkAfter is how long a path may be quiet while data moves, before it is
	// asked whether it still works. That also shows a server where a rebinding
	// has left its client.
	checkAfter = time.Second
	// probeFor is how long after the last data a controller is kept in acknowledgments.
	probeFor = 3 * time.Second
	// rotateAfter is a silence that a NAT may not have outlasted.
	rotateAfter = 20 * time.Second
)

// health is what is known of whether a path works.
type health struct {
	heardAt, checkedAt time.Time
	// silentSince is when it last went from healthy to not.
	silentSince time.Time
	// down reports that the system refuses its datagrams.
	down bool
	// overdue reports that it is late with data that has a deadline.
	overdue bool
	// degraded holds from several timeouts in a row until an acknowledgment.
	degraded bool
	// evacuated reports that all its data in flight is being sent elsewhere.
	evacuated bool
}

func (p *Path) onHeard(now time.Time) {
	p.heardAt = now
	if p.Sender.Timeouts() >= degradedAfter {
		p.Sender.Prompt(recovery.Application)
	}
}

// OnAck takes an ACK frame about the path.
func (p *Path) OnAck(now time.Time, level recovery.Level, f *packet.Ack) error {
	inFlight := p.Sender.InFlight()
	err := p.Sender.OnAck(now, level, f)
	if p.Sender.InFlight() < inFlight {
		p.down, p.overdue, p.degraded, p.heardAt = false, false, false, now
	}
	return err
}

// OnTimeout is [recovery.Sender.OnTimeout].
func (p *Path) OnTimeout(now time.Time) (level recovery.Level, timedOut bool) {
	level, timedOut = p.Sender.OnTimeout(now)
	p.degraded = p.degraded || p.Sender.Timeouts() >= degradedAfter && level == recovery.Application
	return level, timedOut
}

// Healthy reports whether the path is validated and answers.
func (p *Path) Healthy() bool {
	return p.Active.validated && p.Active.Dest != nil && p.Sender.Timeouts() == 0 && !p.down && !p.overdue
}

// OnData notes that the application's data came or went.
func (s *Set) OnData(now time.Time, sent bool) {
	if s.dataAt = now; sent {
		s.sentAt = now
	}
}

// OnUnreachable notes that the system refuses to send on a route, and reports
// whether that is news.
func (s *Set) OnUnreachable(route *dgram.Route) (news bool) {
	for _, p := range s.Live {
		if p.Active.carries(route) && !p.down {
			p.down, news = true, true
			if p.Sender.InFlight() == 0 {
				p.Sender.Prompt(recovery.Application) // only an acknowledgment brings it back
			}
		}
	}
	return news
}

// Survey begins a round of sending by choosing the eligible paths: the healthy
// ones that are not backups, or else the healthy backups, or else all that can
// send. Data stuck on the others is queued again. It reports whether the
// eligible paths are healthy.
func (s *Set) Survey(now time.Time) (healthy bool) {
	s.leave(now)
	s.Eligible = s.Eligible[:0]
	const available, backup, ailing, unusable = 0, 1, 2, 3
	best := ailing
	for _, p := range s.Live {
		tier := unusable
		switch l := p.Active; {
		case p.Healthy() && p.Backup():
			tier = backup
		case p.Healthy():
			tier = available
		case l.Dest != nil && (l.validated || !s.Peer.Confirmed):
			tier = ailing
		}
		if tier < best {
			best, s.Eligible = tier, s.Eligible[:0]
		}
		if tier == best {
			s.Eligible = append(s.Eligible, p)
		}
	}
	for _, p := range s.Live {
		s.review(now, p, best != ailing)
	}
	return best != ailing
}

func (s *Set) review(now time.Time, p *Path, alternative bool) {
	if p.Healthy() || !alternative {
		p.evacuated, p.silentSince = false, time.Time{}
	} else if !p.evacuated {
		// https://datatracker.ietf.org/doc/html/draft-ietf-quic-multipath-21#section-5.7
		p.evacuated, p.silentSince = true, now
		p.Sender.Requeue(recovery.Application, math.MaxInt)
	}
	if len(s.Live) > 1 && !slices.Contains(s.Eligible, p) {
		s.env.Queue.Flush(&p.Lane)
	}
}

// overdueAt returns when to stop counting on p, where there is another to turn to.
func (s *Set) overdueAt(p *Path) time.Time {
	if len(s.Live) == 1 || !p.Healthy() {
		return time.Time{}
	}
	return p.Sender.OverdueAt()
}

// pingAt returns when the path should be sent a PING, or the zero time.
func (s *Set) pingAt(p *Path) (at time.Time) {
	sender := &p.Sender
	if !s.Peer.Confirmed || !p.Active.validated || p.Active.Dest == nil || !sender.HasWindow() {
		return at
	}
	if interval := sender.ProbeInterval(); interval > 0 && sender.Timeouts() == 0 {
		if next := sender.LastSent().Add(interval); next.Before(s.sentAt.Add(probeFor)) && !s.sentAt.IsZero() {
			return next
		}
	}
	if sender.InFlight() > 0 {
		return at
	}
	if s.keepAlive > 0 {
		at = p.heardAt.Add(s.keepAlive)
	}
	if (s.env.Client || len(s.Live) > 1) && s.dataAt.After(p.checkedAt) {
		at = Earliest(at, p.heardAt.Add(max(checkAfter, 3*sender.PTO())))
	}
	return at
}

// KeepAliveWithin starts keep-alives if they are configured, at most limit apart.
func (s *Set) KeepAliveWithin(limit time.Duration) { s.keepAlive = min(s.env.Config.KeepAlive, limit) }

// OwesPing reports whether the path is due a PING.
func (s *Set) OwesPing(now time.Time, p *Path) bool {
	if !due(s.pingAt(p), now) {
		return false
	}
	p.checkedAt = now
	return true
}

// Wake is called before a client sends on a path. After a long silence its
// address may have changed, and an old connection ID would link the two.
func (s *Set) Wake(now time.Time, p *Path) {
	if s.env.Client && s.Peer.Confirmed && p.Sender.InFlight() == 0 && now.Sub(p.heardAt) > rotateAfter {
		s.Rotate(p)
		p.heardAt = now
	}
}

// Deadline returns when [Set.Advance] or another round of sending is next due
// for the sake of the paths themselves, or the zero time.
func (s *Set) Deadline() (at time.Time) {
	for _, p := range s.Live {
		at = Earliest(at, Earliest(s.pingAt(p), s.overdueAt(p)))
		for _, l := range p.Links {
			if !l.expiry.IsZero() {
				at = Earliest(at, Earliest(l.expiry, l.challengeAt()))
			}
		}
		if p.evacuated && p.opened {
			at = Earliest(at, p.silentSince.Add(s.env.Config.AbandonAfter))
		}
	}
	for _, sl := range s.abandoned {
		at = Earliest(at, sl.forgetAt)
	}
	return at
}

// Advance handles what has fallen due. An error ends the connection.
func (s *Set) Advance(now time.Time) error {
	for i := len(s.Live) - 1; i >= 0; i-- {
		p := s.Live[i]
		if due(s.overdueAt(p), now) {
			p.overdue = true
			p.Sender.Ask(recovery.Application)
		}
		if p.evacuated && p.opened && due(p.silentSince.Add(s.env.Config.AbandonAfter), now) {
			s.abandon(now, p.slot, packet.PathUnstableOrPoor)
		} else {
			s.expireLinks(now, p)
		}
	}
	s.forget(now)
	return s.viable()
}

func (s *Set) viable() error {
	if len(s.Live) == 0 {
		return packet.NoViablePath.Because("no path is left")
	}
	return nil
}
