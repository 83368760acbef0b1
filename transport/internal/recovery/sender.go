package recovery

import (
	"time"

	"github.com/plait-quic/plait/congestion"
	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport/internal/dgram"
	"github.com/plait-quic/plait/transport/internal/outbox"
)

// An Owner hears what becomes of the frames that a [Sender] was given.
type Owner interface {
	Acked(now time.Time, level Level, ref *outbox.Ref)
	// Lost asks for the frame to be sent again, at most once per packet. If the
	// packet is only overdue, Acked may follow.
	Lost(level Level, ref *outbox.Ref, overdue bool)
	PacketLost(now time.Time, level Level, number uint64)
}

// Shared is what the senders of one loop have in common: room for the events
// that they give to controllers.
type Shared struct {
	ack  congestion.Ack
	loss congestion.Loss
}

// Peer is what all the senders of a connection know of its other end.
type Peer struct {
	MaxAckDelay      time.Duration
	AckDelayExponent uint8
	// Confirmed reports that the handshake is.
	Confirmed bool
	// MayBeBlocked reports that the peer is a server that has perhaps not
	// validated this client's address, and so cannot send unless prompted.
	MayBeBlocked bool
}

// A Sender is the sending half of one path.
type Sender struct {
	owner  Owner
	peer   *Peer
	shared *Shared

	spaces [levels]*space
	gate
	MTU     MTU
	ecn     ecnValidator
	reorder reordering

	timeouts    int
	ackedAt     time.Time
	firstSample time.Time // when the RTT was first measured
	lostSince   time.Time // when the current run of unbroken losses was sent
	classes     *classes  // nil until they are tracked

	Counters
}

// Counters are a sender's totals.
type Counters struct {
	BytesSent, PacketsSent, PacketsLost, SpuriousLosses int64
	// Loss is the smoothed share of packets lost.
	Loss float64
	// SmoothedInFlight is the load under which the smoothed RTT was measured.
	SmoothedInFlight int
}

// lossGain makes Loss an average over a few hundred packets.
const lossGain = 1.0 / 256

// Init prepares a sender whose first level is from. [Sender.Restart] must follow.
func (s *Sender) Init(from Level, owner Owner, peer *Peer, shared *Shared) {
	s.owner, s.peer, s.shared = owner, peer, shared
	for level := from; level < levels; level++ {
		s.spaces[level] = new(space)
	}
}

// Restart begins afresh on a new route, of which nothing is known. Whatever is
// in flight is sent again.
// https://www.rfc-editor.org/rfc/rfc9000#section-9.4
func (s *Sender) Restart(now time.Time, path congestion.Path, factory congestion.Factory) {
	s.GiveUp(Application)
	s.MTU = MTU{ceiling: s.MTU.ceiling}
	s.ecn = ecnValidator{counts: s.ecn.counts}
	s.reorder, s.SmoothedInFlight = reordering{}, 0
	s.timeouts, s.firstSample, s.lostSince = 0, time.Time{}, time.Time{}
	path.MSS, path.InFlight = s.MTU.Size(), s.path.InFlight
	s.start(now, path, factory)
}

// Next returns the number of the next packet, and how many bytes of it to send.
func (s *Sender) Next(level Level) (number uint64, size int) {
	sp := s.spaces[level]
	// One byte would not survive a packet's being overtaken by 128 others.
	return sp.next, max(packet.NumberLen(sp.next, sp.firstUnacked), 2)
}

// ECN returns the codepoint for the next 1-RTT packet. Probes go unmarked, in
// case the mark is what the path drops.
func (s *Sender) ECN() dgram.ECN {
	if s.timeouts > 0 {
		return dgram.NotECT
	}
	return s.ecn.codepoint()
}

// UsesECN reports whether the path has been shown to carry ECN marks.
func (s *Sender) UsesECN() bool { return s.ecn.capable && !s.ecn.failed }

// A Sent is a packet that has just left.
type Sent struct {
	Level Level
	Size  int
	Refs  []outbox.Ref
	// InFlight makes the packet count toward the window, and its loss matter.
	InFlight      bool
	ECN, MTUProbe bool
	// Timely packets cannot wait for a probe timeout: see [Sender.OverdueAt].
	Timely bool
	// Class is from Critical down, or zero. See [Sender.TrackClasses].
	Class scheduler.Class
}

// OnSent records the packet whose number [Sender.Next] gave.
func (s *Sender) OnSent(now time.Time, p *Sent) {
	sp := s.spaces[p.Level]
	number := sp.next
	sp.advance(s.path.Rand)
	s.BytesSent += int64(p.Size)
	s.PacketsSent++
	if !p.InFlight && sp.passive >= maxPassive {
		return
	}
	r := sp.add(number, p.Refs)
	r.sentAt, r.size, r.inFlight, r.ecn, r.mtuProbe = now, uint16(p.Size), p.InFlight, p.ECN, p.MTUProbe
	if !p.InFlight {
		sp.passive++
		return
	}
	if p.ECN {
		s.ecn.onSent()
	}
	if sp.inFlight == 0 || !sp.timerRunning {
		sp.timerBase, sp.timerRunning = now, true
	}
	if r.timely = p.Timely; r.timely {
		sp.timely++
	}
	sp.inFlight++
	if r.class = p.Class; r.class != 0 {
		s.classes.add(r)
	}
	if sp.lastSentAt, r.probe = now, sp.probes > 0; r.probe {
		sp.probes--
		sp.probesInFlight++
	}
	r.stamp = s.path.Delivery.OnSent(now, p.Size, s.path.InFlight)
	s.controller.OnSent(now, p.Size)
	s.path.InFlight += p.Size
	s.pacer.Spend(p.Size)
}

// WantsAck reports whether so many packets have gone out that nobody need
// acknowledge, that the next should ask for it.
// https://www.rfc-editor.org/rfc/rfc9000#section-13.2.4
func (s *Sender) WantsAck() bool {
	sp := s.spaces[Application]
	return sp.inFlight == 0 && sp.passive >= maxPassive/4
}

// AckedAt returns when an ACK frame last acknowledged something new.
func (s *Sender) AckedAt() time.Time { return s.ackedAt }

// LastSent returns when the last ack-eliciting 1-RTT packet left.
func (s *Sender) LastSent() time.Time { return s.spaces[Application].lastSentAt }

// GiveUp has everything that is in flight at a level sent again, without
// blaming congestion.
func (s *Sender) GiveUp(level Level) {
	s.clearFlight(level)
	s.spaces[level].probes, s.timeouts = 0, 0
}

func (s *Sender) clearFlight(level Level) {
	sp := s.spaces[level]
	for i := range sp.records.Len() {
		if r := sp.records.At(i); !r.resolved {
			s.handOff(level, r, false)
			s.leave(sp, r)
			if r.mtuProbe {
				s.MTU.cancel()
			}
		}
	}
	sp.trim()
	sp.lossAt = time.Time{}
}

// OnHandshakeKeys lets a client probe at that level with nothing in flight.
// https://www.rfc-editor.org/rfc/rfc9002#section-6.2.2.1
func (s *Sender) OnHandshakeKeys(now time.Time) { s.spaces[Handshake].timerBase = now }

// Discard forgets a level whose keys are gone.
// https://www.rfc-editor.org/rfc/rfc9002#section-6.4
func (s *Sender) Discard(level Level) {
	s.GiveUp(level)
	s.spaces[level] = nil
}

func (s *Sender) leave(sp *space, r *record) {
	sp.resolve(r)
	if r.inFlight {
		s.path.InFlight -= int(r.size)
		if r.class != 0 {
			s.classes.remove(r)
		}
	}
}

func (s *Sender) handOff(level Level, r *record, overdue bool) {
	if !r.handedOff {
		r.handedOff = true
		for i := range r.refCount {
			s.owner.Lost(level, s.spaces[level].ref(r, i), overdue)
		}
	}
}
