package paths

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"time"

	"github.com/plait-quic/plait/congestion"
	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/transport/internal/cid"
	"github.com/plait-quic/plait/transport/internal/dgram"
	"github.com/plait-quic/plait/transport/internal/outbox"
)

const (
	// amplification is how many bytes may answer each from an unvalidated address.
	// https://www.rfc-editor.org/rfc/rfc9000#section-8
	amplification = 3
	// maxResponses bounds what a flood of challenges can make a link remember.
	maxResponses = 4
	// MinProbeSize holds the longest short header, a challenge and a response.
	MinProbeSize = 1 + packet.MaxConnIDLen + 4 + 2*probeFrameSize + 16

	probeFrameSize = 9
	initialPTO     = 3 * congestion.InitialRTT
	minRetry       = 100 * time.Millisecond
)

// A Link is one pair of addresses that a path travels over, or is trying.
// https://www.rfc-editor.org/rfc/rfc9000#section-8.2
type Link struct {
	Route dgram.Route
	// Dest addresses its packets. Without one it sends nothing.
	Dest *cid.Remote

	via       cid.Local // the ID that the peer last used on it
	validated bool
	// limited links were learned from the peer's packets. Until validated they
	// can send only their credit.
	limited bool
	credit  int
	// adopt makes the link the active one once validated.
	adopt bool

	responses  [][8]byte
	challenges []challenge
	// A validation challenges at retryAt, after a pause that doubles, until expiry.
	retryAt, expiry time.Time
	pause           time.Duration
}

type challenge struct {
	data   [8]byte
	sentAt time.Time
	padded bool
}

// Validated reports whether the peer is known to be at the link's address.
func (l *Link) Validated() bool { return l.validated }

// Trust takes the address as validated, by the handshake or by a token.
func (l *Link) Trust() { l.validated = true }

// Credit returns how many bytes may be sent.
func (l *Link) Credit() int {
	switch {
	case l.Dest == nil:
		return 0
	case l.validated || !l.limited:
		return math.MaxInt
	}
	return l.credit
}

// OnReceived earns credit for a datagram.
func (l *Link) OnReceived(size int) {
	if !l.validated {
		l.credit += amplification * size
	}
}

// OnSent spends credit on a datagram.
func (l *Link) OnSent(size int) {
	if !l.validated {
		l.credit -= size
	}
}

// OnChallenge notes that a response is owed on one of the path's links.
func (p *Path) OnChallenge(l *Link, data [8]byte) {
	if !p.challenged && p.ID != 0 {
		p.challenged, p.doubted = true, true
	}
	if len(l.responses) == maxResponses {
		l.responses = l.responses[:copy(l.responses, l.responses[1:])]
	}
	l.responses = append(l.responses, data)
}

// OnTrusted notes that the peer has validated the path: it has acknowledged a
// response, or sent data or a PING.
func (p *Path) OnTrusted() { p.challenged, p.doubted = true, false }

// challengeAt returns when to send the next challenge, or the zero time.
func (l *Link) challengeAt() time.Time {
	if l.retryAt.IsZero() || l.Credit() < MinProbeSize {
		return time.Time{}
	}
	return l.retryAt
}

// OwesProbe reports whether [Link.WriteProbe] has something to write.
func (l *Link) OwesProbe(now time.Time) bool {
	if len(l.responses) > 0 {
		return l.Credit() >= MinProbeSize
	}
	return due(l.challengeAt(), now)
}

// WriteProbe adds the responses and the challenge that are due to a packet,
// which is to be padded to the minimum datagram size, or not.
func (l *Link) WriteProbe(now time.Time, p *outbox.Packet, padded bool, random *rand.Rand) {
	if due(l.retryAt, now) {
		c := challenge{sentAt: now, padded: padded}
		binary.BigEndian.PutUint64(c.data[:], random.Uint64())
		p.Buf = (&packet.PathChallenge{Data: c.data}).Append(p.Buf)
		l.challenges = append(l.challenges, c)
		l.retryAt, l.pause = now.Add(l.pause), 2*l.pause
	}
	if len(l.responses) > 0 {
		p.Refs = append(p.Refs, outbox.Ref{Kind: outbox.PathResponse})
	}
	for len(l.responses) > 0 && p.Room() >= probeFrameSize {
		p.Buf = (&packet.PathResponse{Data: l.responses[0]}).Append(p.Buf)
		l.responses = l.responses[:copy(l.responses, l.responses[1:])]
	}
}

// validate starts challenging the link.
// https://www.rfc-editor.org/rfc/rfc9000#section-8.2.4
func (s *Set) validate(now time.Time, l *Link) {
	pto := s.PTO()
	l.challenges, l.retryAt, l.pause = nil, now, min(max(pto, minRetry), initialPTO)
	l.expiry = now.Add(3 * max(pto, initialPTO))
}

func due(at, now time.Time) bool { return !at.IsZero() && !at.After(now) }

// Earliest returns the earlier of two deadlines, where the zero time is none.
func Earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
