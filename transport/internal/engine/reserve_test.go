package engine_test

import (
	"testing"
	"time"

	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/scheduler"
)

// reserving returns a peer that gives 8000 bytes, of which the connection keeps
// 1000 back, and a function that returns how many have come after some time.
func reserving(t *testing.T) (p *peer, sentAfter func(time.Duration) uint64) {
	p = connect(t, client, func(p *peer) { p.params.MaxData, p.params.MaxStreamDataBidiRemote = 8000, 1<<20 })
	urgent, _ := p.open(nil)
	urgent.SetClass(scheduler.Critical)
	p.open(zeros(30_000))
	var end uint64
	return p, func(d time.Duration) uint64 {
		for limit := p.now.Add(d); p.now.Before(limit); p.wait(rtt) {
			for _, s := range all[*packet.Stream](p) {
				end = max(end, s.frame.Offset+uint64(len(s.frame.Data)))
			}
			p.ack()
		}
		return end
	}
}

func TestAPeerThatWaitsForTheLastByteGetsIt(t *testing.T) {
	p, sentAfter := reserving(t)
	equal(p, "bytes sent at first", sentAfter(9*time.Second), 7000)
	equal(p, "bytes sent to a mute peer", sentAfter(2*time.Second), 8000)
	p.send(&packet.MaxData{Max: 12_000})
	equal(p, "bytes sent without another wait", sentAfter(time.Second), 12_000)

	// Once it gives credit in advance, there is a reserve again.
	p.send(&packet.MaxData{Max: 13_000}, &packet.MaxData{Max: 16_000})
	equal(p, "bytes sent in the end", sentAfter(time.Second), 15_500)
}

func TestAPeerThatAnswersKeepsTheReserve(t *testing.T) {
	p, sentAfter := reserving(t)
	for range 10 {
		equal(p, "bytes sent", sentAfter(3*time.Second), 7000)
		if len(all[*packet.DataBlocked](p)) > 0 {
			p.send(&packet.MaxData{Max: 8000})
		}
	}
}
