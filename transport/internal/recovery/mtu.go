package recovery

import (
	"time"

	"github.com/plait-quic/plait/packet"
)

const (
	mtuAttempts  = 3
	mtuPrecision = 16
	// blackHoleLosses is how many times in a row only small packets may get
	// through before the size is given up.
	blackHoleLosses = 3
	// mtuRest is the time between searches.
	// https://www.rfc-editor.org/rfc/rfc8899#section-5.1.1
	mtuRest = 10 * time.Minute
)

// MTU finds the largest datagram that a path carries. It tries the ceiling,
// which most paths take, and then bisects.
// https://www.rfc-editor.org/rfc/rfc9000#section-14.3
type MTU struct {
	ceiling int
	works   int // zero for the minimum
	fails   int // zero while nothing has failed

	probing  int // the size of the probe in flight
	attempts int
	restedAt time.Time // when a finished search starts over

	lastLarge uint64 // the newest packet above the minimum that arrived
	suspect   int
}

// SetCeiling sets the largest size to try.
func (m *MTU) SetCeiling(size int) { m.ceiling = size }

// Size returns the size of a full datagram.
func (m *MTU) Size() int { return max(m.works, packet.MinDatagramSize) }

// Hopeful reports whether the ceiling may yet turn out to work.
func (m *MTU) Hopeful() bool { return m.fails == 0 && m.Size() < m.ceiling }

// Probe returns the size of the probe that is due, or zero.
func (m *MTU) Probe(now time.Time) int {
	switch {
	case m.probing != 0 || m.Size() >= m.ceiling:
		return 0
	case m.fails == 0:
		return m.ceiling
	case m.fails-m.Size() > mtuPrecision:
		return (m.Size() + m.fails) / 2
	case now.After(m.restedAt):
		m.fails = 0
	}
	return 0
}

// OnProbeSent notes that the probe has left.
func (m *MTU) OnProbeSent(size int) { m.probing = size }

// OnTooLarge notes that the system refuses to send datagrams of a size.
func (s *Sender) OnTooLarge(now time.Time, size int) {
	if size <= s.MTU.Size() {
		s.MTU.works = 0
		s.retune(now)
	}
	s.MTU.fail(now, size)
}

func (m *MTU) cancel() { m.probing = 0 }

func (m *MTU) fail(now time.Time, size int) {
	m.fails, m.attempts, m.restedAt = size, 0, now.Add(mtuRest)
}

func (m *MTU) onAcked(r *record) {
	if r.size > packet.MinDatagramSize && int(r.size) >= m.works {
		m.lastLarge, m.suspect = r.number, 0
	}
	if r.mtuProbe {
		m.works, m.probing, m.attempts = max(m.works, int(r.size)), 0, 0
	}
}

func (m *MTU) onProbeLost(now time.Time) {
	if m.attempts++; m.attempts >= mtuAttempts && (m.fails == 0 || m.probing < m.fails) {
		m.fail(now, m.probing)
	}
	m.probing = 0
}

// doubts reports whether a lost packet was large, and no full one has arrived since.
func (m *MTU) doubts(r *record) bool {
	return r.size > packet.MinDatagramSize && int(r.size) <= m.works && r.number > m.lastLarge
}

// https://www.rfc-editor.org/rfc/rfc8899#section-4.3
func (m *MTU) onSuspectLoss() {
	if m.suspect++; m.suspect >= blackHoleLosses {
		m.works, m.fails, m.attempts, m.suspect = 0, 0, 0, 0
	}
}
