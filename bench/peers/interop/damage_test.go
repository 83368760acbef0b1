package interop

import (
	"flag"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/transport/netsim"
)

var seed = flag.Uint64("seed", 1, "decides which datagrams are lost or corrupted")

// atRandom strikes a share of each direction's datagrams, but like the runner
// never more than three in a row.
func atRandom(share float64, strike func(r *rand.Rand, data []byte) (keep bool)) harm {
	const longestRun = 3
	sources := [2]*rand.Rand{rand.New(rand.NewPCG(*seed, 1)), rand.New(rand.NewPCG(*seed, 2))}
	var runs [2]int
	return func(dir netsim.Direction, _ time.Duration, data []byte) bool {
		if sources[dir].Float64() >= share || runs[dir] == longestRun {
			runs[dir] = 0
			return true
		}
		runs[dir]++
		return strike(sources[dir], data)
	}
}

func lose(*rand.Rand, []byte) bool { return false }

// corrupt changes one byte, half of the time in or near the header. It spares
// Version Negotiation, where a changed list looks like a downgrade and rightly
// ends the attempt.
// https://www.rfc-editor.org/rfc/rfc9368#section-4
func corrupt(r *rand.Rand, data []byte) bool {
	if h := new(packet.Header); h.Parse(data, 0) == nil && h.Type == packet.VersionNegotiation {
		return true
	}
	if r.IntN(2) == 0 {
		data = data[:min(len(data), 50)]
	}
	data[r.IntN(len(data))] ^= byte(1 + r.IntN(255))
	return true
}

func (w *world) wantHarmed(t trace) {
	w.Helper()
	for _, dir := range []netsim.Direction{fromClient, fromServer} {
		if len(t.where(func(p *seenPacket) bool { return p.harmed && p.dir == dir })) == 0 {
			w.Errorf("nothing going %v came to harm", dir)
		}
	}
}

func manyHandshakes(t *testing.T, strike func(*rand.Rand, []byte) bool) {
	eachPair(t, usualPairs, func(w *world) {
		const count = 50
		w.clientOptions.timeout, w.serverOptions.timeout = time.Minute, time.Minute
		w.setHarm(atRandom(0.3, strike))
		for range count {
			w.transfer(files(kiB))
		}
		w.wantHarmed(w.trace(count))
	})
}

func TestHandshakeLoss(t *testing.T)       { manyHandshakes(t, lose) }
func TestHandshakeCorruption(t *testing.T) { manyHandshakes(t, corrupt) }

func harmedTransfer(t *testing.T, strike func(*rand.Rand, []byte) bool) {
	eachPair(t, usualPairs, func(w *world) {
		w.setHarm(atRandom(0.02, strike))
		w.transfer(files(2 * miB))
		w.wantHarmed(w.trace(1))
	})
}

func TestTransferLoss(t *testing.T)       { harmedTransfer(t, lose) }
func TestTransferCorruption(t *testing.T) { harmedTransfer(t, corrupt) }

func TestBlackhole(t *testing.T) {
	eachPair(t, usualPairs, func(w *world) {
		const from, until = 5 * time.Second, 7 * time.Second
		w.setHarm(func(_ netsim.Direction, at time.Duration, _ []byte) bool { return at < from || at >= until })
		w.transfer(files(10 * miB))
		trace := w.trace(1)
		w.wantHarmed(trace)
		if trace.where(func(p *seenPacket) bool { return p.at >= until }).streamBytes() < miB {
			w.Error("the outage did not fall within the transfer")
		}
	})
}
