package cubic_test

import (
	"testing"
	"time"

	"github.com/plait-quic/plait/congestion"
	"github.com/plait-quic/plait/congestion/cctest"
	"github.com/plait-quic/plait/congestion/cubic"
	"github.com/plait-quic/plait/congestion/internal/script"
)

const ms = time.Millisecond

func TestConformance(t *testing.T) { cctest.Run(t, cubic.New) }

// afterLoss returns a flow that lost a packet with a window of 640. Its curve is
// back there after K = ∛(192/0.4) = 7.83 s, or 78 rounds.
func afterLoss(t *testing.T) *script.Script {
	s := script.New(t, cubic.New)
	s.Rounds(6, 64)
	s.Lose(congestion.Loss{})
	s.Want("after the loss", 447.9, 448)
	return s
}

func TestFollowsTheCurve(t *testing.T) {
	for _, perAck := range []int{2, 64} {
		s := afterLoss(t)
		s.Rounds(39, perAck)
		s.Want("halfway to K, an eighth short", 612, 618)
		s.Rounds(39, perAck)
		s.Want("at K", 639, 641)
		s.Rounds(78, perAck)
		s.Want("at twice K", 815, 835)
	}
}

func TestIdleTimeIsOffTheClock(t *testing.T) {
	for name, rest := range map[string]func(*script.Script){
		"idle":                func(s *script.Script) { s.Now = s.Now.Add(time.Minute); s.OnSent(s.Now, script.MSS) },
		"application-limited": func(s *script.Script) { s.AppLimited = true; s.Rounds(600, 64); s.AppLimited = false },
	} {
		s := afterLoss(t)
		s.Rounds(20, 2)
		rest(s)
		s.Rounds(19, 2)
		s.Want("halfway to K, after a minute "+name, 612, 618)
	}
}

func TestFastConvergence(t *testing.T) {
	s := afterLoss(t)
	s.Rounds(1, 2)
	before := float64(s.Window()) / script.MSS
	s.Lose(congestion.Loss{})
	s.Rounds(55, 2)
	s.Want("on the lowered plateau", 0.84*before, 0.86*before)
}

func TestKeepsUpWithRenoOnShortPaths(t *testing.T) {
	s := script.New(t, cubic.New)
	s.RTT = ms
	s.Rounds(2, 2)
	s.Lose(congestion.Loss{})
	s.Rounds(20, 2)
	s.Want("gaining 0.53 a round up to the old window", 38, 39)
	s.Rounds(20, 2)
	s.Want("gaining 1 a round past it", 56, 58)
}

func TestHyStart(t *testing.T) {
	for _, perAck := range []int{2, 64} {
		start := func(rise time.Duration) *script.Script {
			s := script.New(t, cubic.New)
			s.Rounds(3, perAck)
			s.RTT += rise
			s.Rounds(1, perAck)
			return s
		}
		start(12*ms).Want("a rise under an eighth", 160, 160)

		s := start(13 * ms)
		s.Want("a rise over an eighth", 100, 111)
		s.Rounds(4, perAck)
		end := float64(s.Window()) / script.MSS
		s.Want("five conservative rounds", 240, 271)
		s.Rounds(3, perAck)
		s.Want("congestion avoidance", end+1, end+4)

		s = start(13 * ms)
		s.RTT -= 5 * ms
		s.Rounds(2, perAck)
		s.Want("the rise was jitter", 395, 444)
	}
}

func TestHyStartSparesADeepQueue(t *testing.T) {
	link := cctest.Link{Rate: 20 * cctest.Mbit, RTT: 40 * ms, Queue: 600 * ms, AckEvery: 32}
	trace := cctest.Simulate(link, 3*time.Second, 1, cctest.Flow{Controller: cubic.New})[0]
	if trace.LossRate() > 0 || trace.Throughput() < 0.85*link.Rate {
		t.Errorf("lost %.1f%% at %.1f Mbit/s", 100*trace.LossRate(), trace.Throughput()/cctest.Mbit)
	}
}
