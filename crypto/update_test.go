package crypto

import (
	"crypto/tls"
	"errors"
	"testing"
	"time"

	"github.com/plait-quic/plait/packet"
)

const pto = 100 * time.Millisecond

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// An end is the keys of one end of a connection with two paths.
type end struct {
	OneRTT
	t              *testing.T
	phases         [2]Phase
	next, expected [2]uint64
}

type sealedPacket struct {
	path uint32
	data []byte
}

func newEnds(t *testing.T, id uint16) (a, b *end) {
	a, b = &end{t: t}, &end{t: t}
	a.SetWrite(testKey(id, 1))
	b.SetRead(testKey(id, 1))
	b.SetWrite(testKey(id, 2))
	a.SetRead(testKey(id, 2))
	return a, b
}

func (e *end) seal(path uint32) sealedPacket {
	number := e.next[path]
	e.next[path]++
	return sealedPacket{path, e.Seal(shortPacket(e.KeyPhase(), number), 1, path, number, &e.phases[path])}
}

func (e *end) open(p sealedPacket) error {
	_, number, err := e.Open(epoch, p.data, 1, p.path, e.expected[p.path], &e.phases[p.path])
	if err == nil {
		e.expected[p.path] = max(e.expected[p.path], number+1)
	}
	return err
}

func (e *end) accepts(packets ...sealedPacket) {
	e.t.Helper()
	for i, p := range packets {
		if err := e.open(p); err != nil {
			e.t.Fatalf("packet %d: %v", i, err)
		}
	}
}

func (e *end) failsWith(code packet.ErrorCode, p sealedPacket) {
	e.t.Helper()
	if err, ok := errors.AsType[*packet.Error](e.open(p)); !ok || err.Code != code {
		e.t.Fatalf("got %v, want %v", err, code)
	}
}

// exchange sends a packet on path 0, and has it acknowledged.
func (e *end) exchange(peer *end, now time.Time) {
	e.t.Helper()
	peer.accepts(e.seal(0))
	e.accepts(peer.seal(0))
	e.OnAck(now, e.next[0]-1, &e.phases[0])
}

func (e *end) updates(now time.Time, want bool) {
	e.t.Helper()
	if got := e.Update(now, pto); got != want {
		e.t.Fatalf("Update = %v, want %v", got, want)
	}
}

func TestKeyUpdateInTurns(t *testing.T) {
	for id := range suites {
		a, b := newEnds(t, id)
		for i := range uint64(6) {
			now := epoch.Add(time.Duration(i) * time.Second)
			a.exchange(b, now)
			a.updates(now.Add(3*pto), true)
			a.exchange(b, now.Add(3*pto))
			if a.Updates() != i+1 || b.Updates() != i+1 || a.KeyPhase() != (i%2 == 0) || b.KeyPhase() != a.KeyPhase() {
				t.Fatalf("after %d updates the ends count %d and %d", i+1, a.Updates(), b.Updates())
			}
			a, b = b, a
		}
	}
}

func TestKeyUpdateWaits(t *testing.T) {
	a, b := newEnds(t, tls.TLS_AES_128_GCM_SHA256)
	later := epoch.Add(time.Hour)
	a.updates(later, false) // for an acknowledgment
	a.exchange(b, epoch)
	a.updates(epoch, true)
	b.accepts(a.seal(0))
	a.accepts(b.seal(0))
	a.OnAck(epoch, 0, &a.phases[0])
	a.OnAck(epoch, 0, &a.phases[1])
	a.updates(later, false) // for one of the new phase
	a.OnAck(epoch, 1, &a.phases[0])
	a.updates(epoch.Add(3*pto-1), false)
	a.updates(epoch.Add(3*pto), true)
}

func TestKeyUpdateByBothAtOnce(t *testing.T) {
	a, b := newEnds(t, tls.TLS_AES_128_GCM_SHA256)
	a.exchange(b, epoch)
	b.exchange(a, epoch)
	a.updates(epoch, true)
	b.updates(epoch, true)
	a.exchange(b, epoch)
	if a.Updates() != 1 || b.Updates() != 1 {
		t.Errorf("the ends count %d and %d updates, want one", a.Updates(), b.Updates())
	}
}

func TestOldKeysOpenLatePacketsOfEveryPath(t *testing.T) {
	a, b := newEnds(t, tls.TLS_AES_128_GCM_SHA256)
	a.exchange(b, epoch)
	a.next[1] = 100 // above the number that starts the new phase on path 0
	late0, late1, later1, tooLate := a.seal(0), a.seal(1), a.seal(1), a.seal(0)
	a.updates(epoch, true)
	b.accepts(a.seal(0), late0, late1, a.seal(1))
	b.DropOld(epoch.Add(3*pto-1), pto)
	b.accepts(later1)
	b.DropOld(epoch.Add(3*pto), pto)
	if err := b.open(tooLate); !errors.Is(err, ErrOpen) || b.HasOld() || b.Updates() != 1 {
		t.Errorf("without the old key: %v, after %d updates", err, b.Updates())
	}
}

func TestKeyUpdateErrors(t *testing.T) {
	t.Run("twice unanswered", func(t *testing.T) {
		a, b := newEnds(t, tls.TLS_AES_128_GCM_SHA256)
		a.advanceWrite()
		b.accepts(a.seal(0))
		a.advanceWrite()
		b.failsWith(packet.KeyUpdateError, a.seal(0))
	})
	t.Run("new keys on an older packet", func(t *testing.T) {
		a, b := newEnds(t, tls.TLS_AES_128_GCM_SHA256)
		a.next[0] = 5
		b.accepts(a.seal(0))
		a.advanceWrite()
		a.next[0] = 4
		b.failsWith(packet.KeyUpdateError, a.seal(0))
	})
}

// The counters start near the limits, which would take hours to reach.
// https://www.rfc-editor.org/rfc/rfc9001#section-6.6
func TestAEADLimits(t *testing.T) {
	for id, limit := range map[uint16]struct{ sealed, forged uint64 }{
		tls.TLS_AES_128_GCM_SHA256:       {1 << 23, 1 << 52},
		tls.TLS_AES_256_GCM_SHA384:       {1 << 23, 1 << 52},
		tls.TLS_CHACHA20_POLY1305_SHA256: {1 << 62, 1 << 36},
	} {
		t.Run(tls.CipherSuiteName(id), func(t *testing.T) {
			a, b := newEnds(t, id)
			if a.sealed = limit.sealed/2 - 1; a.Worn() {
				t.Error("worn too soon")
			}
			if a.exchange(b, epoch); !a.Worn() || a.Spent() {
				t.Error("at half the limit a key must be worn, but not spent")
			}
			if a.sealed = limit.sealed - 1000; !a.Spent() {
				t.Error("not spent just short of the limit")
			}
			if a.updates(epoch, true); a.Worn() || a.Spent() {
				t.Error("a new key is worn")
			}

			forgery := func() sealedPacket { return sealedPacket{1, a.seal(0).data} }
			b.forged = limit.forged - 1
			if err := b.open(forgery()); !errors.Is(err, ErrOpen) || b.Updates() != 0 {
				t.Fatalf("a forgery within the limit: %v, and %d updates", err, b.Updates())
			}
			b.accepts(a.seal(0)) // the count outlives an update
			b.failsWith(packet.AEADLimitReached, forgery())
		})
	}
}
