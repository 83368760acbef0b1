package engine_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/transport/internal/dgram"
)

const maxAckDelay = 25 * time.Millisecond

// acksAtOnce sends a PING with each number, counted from the link's next, and
// returns those that were acknowledged without delay.
func (l link) acksAtOnce(numbers ...uint64) (acked []uint64) {
	base := l.space().next
	for _, n := range numbers {
		if l.numbered(base + n).send(&packet.Ping{}); len(all[*packet.Ack](l.peer)) > 0 {
			acked = append(acked, n)
		}
	}
	l.numbered(base + slices.Max(numbers) + 1)
	return acked
}

// request sends an ACK_FREQUENCY frame, and has its packet acknowledged.
func (p *peer) request(f packet.AckFrequency) {
	p.send(&f, &packet.ImmediateAck{})
	next[*packet.Ack](p)
}

// https://www.rfc-editor.org/rfc/rfc9000#section-13.2.1
// https://datatracker.ietf.org/doc/html/draft-ietf-quic-ack-frequency#section-6.2.1
func TestWhenPacketsAreAcknowledged(t *testing.T) {
	type numbers = []uint64
	asked := func(threshold, reordering uint64) *packet.AckFrequency {
		return &packet.AckFrequency{Threshold: threshold, MaxDelay: 10_000, Reordering: reordering}
	}
	for name, c := range map[string]struct {
		request     *packet.AckFrequency
		sent, acked numbers
	}{
		"every second":       {nil, numbers{0, 1, 2, 3, 4}, numbers{1, 3}},
		"a gap, and its end": {nil, numbers{1, 0, 2}, numbers{1, 0}},
		"each":               {asked(0, 1), numbers{0, 1, 2}, numbers{0, 1, 2}},
		"every fourth":       {asked(3, 1), numbers{0, 1, 2, 3, 4, 5, 6, 7}, numbers{3, 7}},
		"order ignored":      {asked(99, 0), numbers{9, 0, 20, 1}, nil},
		"the draft's first":  {asked(99, 3), numbers{0, 1, 3, 4, 5, 8, 9, 10}, numbers{5, 9, 10}},
		"the draft's second": {asked(99, 5), numbers{0, 1, 3, 5, 6, 7, 8, 9}, numbers{7, 9}},
		"thought lost":       {asked(99, 3), numbers{0, 1, 3, 5, 4, 2}, numbers{5, 2}},
	} {
		t.Run(name, func(t *testing.T) {
			p := connect(t, server)
			if c.request != nil {
				p.request(*c.request)
			}
			equal(p, "acknowledged at once", fmt.Sprint(p.acksAtOnce(c.sent...)), fmt.Sprint(c.acked))
		})
	}
}

func TestLonePacketIsAcknowledgedInTime(t *testing.T) {
	bothRoles(t, func(t *testing.T, r role) {
		p := connect(t, r)
		start := p.now
		p.send(&packet.Ping{})
		ack := await[*packet.Ack](p)
		if waited := ack.at.Sub(start); waited <= 0 || waited > maxAckDelay {
			t.Errorf("acknowledged after %v", waited)
		}
		equal(p, "delay reported", time.Duration(ack.frame.Delay<<3)*time.Microsecond, ack.at.Sub(start))
		equal(p, "largest", ack.frame.Ranges[0].Largest, p.space().next-1)
	})
}

func TestAcksAreNotAcknowledged(t *testing.T) {
	p := connect(t, server)
	for range 10 {
		p.send(p.ackOf(0), &packet.Padding{Len: 9})
	}
	p.wait(time.Second)
	none[packet.Frame](p)
}

func TestStaleAckFrequencyIsIgnored(t *testing.T) {
	p := connect(t, server)
	p.request(packet.AckFrequency{Sequence: 5, Threshold: 9, MaxDelay: 3000})
	p.request(packet.AckFrequency{Sequence: 4, MaxDelay: 9000})
	start := p.now
	equal(p, "acknowledged at once", len(p.acksAtOnce(0, 1, 2)), 0)
	equal(p, "delay", await[*packet.Ack](p).at.Sub(start), 3*time.Millisecond)
}

func TestALongerAckDelayIsGrantedWithRoomForALateTimer(t *testing.T) {
	p := connect(t, server)
	p.request(packet.AckFrequency{Threshold: 9, MaxDelay: 100_000})
	start := p.now
	p.send(&packet.Ping{})
	equal(p, "delay", await[*packet.Ack](p).at.Sub(start), 95*time.Millisecond)
}

func TestAckFrequencyIsAskedOnlyOfPeersThatOfferIt(t *testing.T) {
	for _, minDelay := range []*uint64{nil, new(uint64(8000))} {
		p := connect(t, server, func(p *peer) { p.params.MinAckDelay = minDelay })
		p.transfer(6)
		requests := all[*packet.AckFrequency](p)
		equal(p, "asked", len(requests) > 0, minDelay != nil)
		for _, r := range requests {
			if r.frame.MaxDelay < *minDelay || r.frame.MaxDelay > uint64(maxAckDelay.Microseconds()) {
				t.Errorf("asked for a delay of %d µs", r.frame.MaxDelay)
			}
		}
	}
}

func TestOnlyTheLatestAckFrequencyIsSentAgain(t *testing.T) {
	p := connect(t, server, func(p *peer) { p.params.MinAckDelay, p.cfg.AckPatience = new(uint64(1000)), 100*time.Millisecond })
	// Repeating one old ACK, with pauses, has patience asked for and withdrawn in turn.
	old, latest := p.ackOf(0), map[uint64]bool{}
	for range 5 {
		for range 12 {
			p.send(old)
			p.wait(100 * time.Millisecond)
		}
		p.wait(time.Second)
		p.send(old)
		for _, r := range all[*packet.AckFrequency](p) {
			latest[r.frame.Sequence] = true
		}
	}
	if len(latest) < 4 {
		t.Fatalf("only the requests %v were made", latest)
	}
	p.send(&packet.Ping{})
	p.wait(5 * time.Second)
	all[packet.Frame](p)
	p.open(zeros(5000))
	p.send(p.ackOf(p.space().expected() - 1)) // which shows all before it to be lost
	p.wait(rtt)
	if again := all[*packet.AckFrequency](p); len(again) > 1 {
		t.Errorf("%d copies of the request", len(again))
	}
}

// transfer has the connection send at full speed for some round trips.
func (p *peer) transfer(rounds int) {
	p.open(zeros(2 << 20))
	for range rounds {
		p.wait(rtt)
		p.ack()
	}
}

// https://www.rfc-editor.org/rfc/rfc9000#section-13.4.1
func TestCongestionMarksAreReportedAtOnce(t *testing.T) {
	p := connect(t, server)
	p.ecn = dgram.ECT0
	p.send(p.ackOf(0))
	p.ecn = dgram.CE
	marked := p.seal(&packet.Ping{})
	p.deliver(marked)
	equal(p, "counts", next[*packet.Ack](p).frame.ECN, packet.ECNCounts{ECT0: 1, CE: 1})
	p.deliver(marked)
	p.send(&packet.Ping{})
	equal(p, "counts after a duplicate", next[*packet.Ack](p).frame.ECN, packet.ECNCounts{ECT0: 1, CE: 2})
}

// https://www.rfc-editor.org/rfc/rfc9000#section-12.3
func TestDuplicatesAndForgeriesAreDropped(t *testing.T) {
	p := connect(t, server)
	original := p.seal(&packet.Datagram{})
	forged := slices.Clone(original)
	forged[len(forged)-1] ^= 1
	equal(p, "forgery taken", p.deliver(forged), false)
	equal(p, "original taken", p.deliver(original), true)
	equal(p, "duplicate taken", p.deliver(original), false)
	for i := range uint64(1000) { // until its range is forgotten
		p.numbered(100 + 2*i).send(&packet.Ping{})
	}
	equal(p, "old duplicate taken", p.deliver(original), false)
	equal(p, "datagrams", p.app.datagrams, 1)
}

// https://www.rfc-editor.org/rfc/rfc9000#section-13.2.4
func TestAcknowledgedRangesAreNotRepeated(t *testing.T) {
	p := connect(t, server)
	p.acksAtOnce(1, 3, 5)
	p.send(&packet.ImmediateAck{})
	equal(p, "ranges", len(next[*packet.Ack](p).frame.Ranges), 4)
	p.send(p.ackOf(0), &packet.ImmediateAck{})
	equal(p, "ranges once the peer has them", len(next[*packet.Ack](p).frame.Ranges), 1)
}

func TestEachPathCarriesItsOwnAcks(t *testing.T) {
	bothRoles(t, func(t *testing.T, r role) {
		p := connect(t, r)
		for _, l := range []link{p.addPath(1), p.link} {
			l.send(&packet.ImmediateAck{})
			ack := next[*packet.Ack](p)
			equal(p, "path acknowledged", ack.frame.Path, l.path)
			equal(p, "largest", ack.frame.Ranges[0].Largest, l.space().next-1)
			equal(p, "route", ack.route, l.route)
		}
	})
}

// https://www.rfc-editor.org/rfc/rfc9000#section-13.4.2.1
func TestECNCountsMustAddUp(t *testing.T) {
	for name, c := range map[string]struct {
		counts func(marked uint64) packet.ECNCounts
		valid  bool
	}{
		"faithful":  {func(n uint64) packet.ECNCounts { return packet.ECNCounts{ECT0: n} }, true},
		"congested": {func(n uint64) packet.ECNCounts { return packet.ECNCounts{ECT0: n - 1, CE: 1} }, true},
		"bleached":  {func(n uint64) packet.ECNCounts { return packet.ECNCounts{ECT0: n - 1} }, false},
		"remarked":  {func(n uint64) packet.ECNCounts { return packet.ECNCounts{ECT0: n, ECT1: 1} }, false},
		"inflated":  {func(uint64) packet.ECNCounts { return packet.ECNCounts{ECT0: packet.MaxVarint, CE: packet.MaxVarint} }, false},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPeer(t, server)
			p.start()
			p.exchangeFinished()
			p.open(zeros(3000))
			p.wait(rtt)
			before, ack := p.info(0).Window, p.ackOf(0).(*packet.Ack)
			ack.HasECN, ack.ECN = true, c.counts(p.marked)
			p.send(ack)
			equal(p, "validated", p.info(0).ECN, c.valid)
			equal(p, "window shrank", p.info(0).Window < before, c.valid && ack.ECN.CE > 0)
		})
	}
}
