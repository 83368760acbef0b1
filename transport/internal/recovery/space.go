package recovery

import (
	"math/rand/v2"
	"time"

	"github.com/plait-quic/plait/congestion"
	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport/internal/outbox"
	"github.com/plait-quic/plait/transport/internal/ring"
)

// A Level is a packet number space. Only path 0 has the first two.
type Level uint8

// The levels. Application is shared by 0-RTT and 1-RTT packets.
const (
	Initial Level = iota
	Handshake
	Application
	levels
)

const (
	// maxPassive bounds the records of packets that the peer need not acknowledge.
	maxPassive = 128
	// maxProbesInFlight bounds those of packets that the window does not.
	maxProbesInFlight = 128
	// The distance between skipped numbers starts at minSkip and doubles.
	minSkip, maxSkip = 256, 1 << 17
)

// A record is a packet that has been sent.
type record struct {
	number uint64
	sentAt time.Time
	stamp  congestion.Stamp
	// Its frames are refCount entries of the space's refs, from firstRef.
	firstRef uint64
	refCount uint16
	size     uint16
	class    scheduler.Class // that it counts toward, if any

	inFlight  bool // it is ack-eliciting, and counts toward the window
	ecn       bool
	probe     bool // it was sent whatever the window said
	timely    bool
	mtuProbe  bool
	resolved  bool // acknowledged or lost
	acked     bool
	handedOff bool // its frames have been queued again
}

// A space holds the packets sent in one number space, from the oldest whose
// fate is open.
type space struct {
	next         uint64
	firstUnacked uint64 // one more than the largest acknowledged
	records      ring.Queue[record]
	refs         ring.Queue[outbox.Ref]
	firstRef     uint64 // the index that refs starts at

	inFlight, passive, probesInFlight, timely int // open records of each kind

	// firstTimely is where to start looking for an open timely record.
	firstTimely uint64

	// skipped is a number never sent, or zero.
	skipped, skipAt, skipDistance uint64

	lossAt       time.Time // when the oldest gap becomes a loss
	lastSentAt   time.Time // of an ack-eliciting packet
	timerBase    time.Time // that the probe timeout counts from
	timerRunning bool      // further packets leave timerBase alone
	probes       int       // packets owed to a timeout
}

func (s *space) add(number uint64, refs []outbox.Ref) *record {
	r := s.records.Extend()
	r.number = number
	r.firstRef, r.refCount = s.firstRef+uint64(s.refs.Len()), uint16(len(refs))
	for _, ref := range refs {
		s.refs.Push(ref)
	}
	return r
}

// advance takes the next number. Now and then it leaves one out, which exposes
// a peer that acknowledges packets without having seen them.
// https://www.rfc-editor.org/rfc/rfc9000#section-21.4
func (s *space) advance(random *rand.Rand) {
	if s.next++; s.next < s.skipAt {
		return
	}
	if s.skipAt != 0 {
		s.skipped = s.next
		s.next++
	}
	s.skipDistance = min(max(2*s.skipDistance, minSkip), maxSkip)
	s.skipAt = s.next + s.skipDistance + random.Uint64N(s.skipDistance)
}

func (s *space) check(f *packet.Ack) error {
	unsent := f.Ranges[0].Largest >= s.next
	for _, r := range f.Ranges {
		unsent = unsent || s.skipped != 0 && r.Smallest <= s.skipped && s.skipped <= r.Largest
	}
	if unsent {
		return packet.ProtocolViolation.Because("acknowledgment of a packet that was never sent")
	}
	return nil
}

// index returns the position of the first record at or past number.
func (s *space) index(number uint64) int {
	if s.records.Len() == 0 || number <= s.records.At(0).number {
		return 0
	}
	return s.records.Search(func(r *record) bool { return r.number >= number })
}

func (s *space) ref(r *record, i uint16) *outbox.Ref {
	return s.refs.At(int(r.firstRef-s.firstRef) + int(i))
}

func (s *space) resolve(r *record) {
	r.resolved = true
	if r.timely {
		s.timely--
	}
	if r.probe {
		s.probesInFlight--
	}
	if r.inFlight {
		s.inFlight--
	} else {
		s.passive--
	}
}

// trim drops the resolved records at the front.
func (s *space) trim() {
	for s.records.Len() > 0 && s.records.At(0).resolved {
		n := s.records.At(0).refCount
		for range n {
			s.refs.Drop()
		}
		s.firstRef += uint64(n)
		s.records.Drop()
	}
}
