package momq_test

import (
	"net/netip"
	"strconv"
	"testing"
	"time"

	"github.com/plait-quic/plait/momq"
	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport/netsim"
)

func TestSessionsKeepTheirOwnRules(t *testing.T) {
	w := newWorld(t, momq.ServerConfig{})
	plain, _ := w.joinPlain()
	ruleless, thrifty, hasty := w.join(), w.join(preferring("free")), w.join(preferring("metered"))
	w.expect("the first object", "", route{plain, wifi}, route{ruleless, wifi}, route{thrifty, sky}, route{hasty, wifi})

	if stats := w.server.Stats(); stats.Sessions != 3 || stats.Rules != 2 || stats.Answers[momq.StatusOK] != 2 {
		t.Errorf("stats: %+v", stats)
	}
	hasty.loop.Do(func() { hasty.Session().Close(moqt.SessionNoError, "") })
	w.RunFor(time.Second)
	w.expect("after another has left", "", route{thrifty, sky})
	if stats := w.server.Stats(); stats.Sessions != 2 || stats.Rules != 1 {
		t.Errorf("stats after a close: %+v", stats)
	}
}

func TestUrgencyCannotStarveAnotherSession(t *testing.T) {
	// finish returns when a plain viewer has a burst, beside one with that urgency.
	finish := func(urgency uint8) time.Duration {
		w := newWorld(t, momq.ServerConfig{})
		shared := w.NewLink(netsim.LinkConfig{Name: "shared", Rate: 10 * netsim.Mbit})
		rule := momq.Rule{Actions: []momq.Action{momq.Urgency(urgency)}}
		modest, greedy := w.joinVia(shared), w.joinVia(shared, rule)
		start := w.Elapsed()
		for range 10 {
			w.publish(20_000, "")
		}
		w.await("the burst", func() bool { return modest.objects == 10 && greedy.objects > 0 })
		return w.Elapsed() - start
	}
	if calm, urgent := finish(0), finish(255); urgent > calm+calm/20 {
		t.Errorf("a burst takes %v beside an urgent session, and %v otherwise", urgent, calm)
	}
}

// slowest is a scheduler that no rule of these tests imitates by accident.
type slowest struct{}

func (slowest) Pick(paths []scheduler.Path, _ *scheduler.Item) scheduler.Choice {
	if paths[0].RTT > paths[1].RTT {
		return scheduler.Choice{Path: 0}
	}
	return scheduler.Choice{Path: 1}
}

func TestConfiguredSchedulerHoldsWhileThereAreNoRules(t *testing.T) {
	w := newWorld(t, momq.ServerConfig{}, func(c *moqt.Config) {
		c.Transport.Scheduler = func() scheduler.Scheduler { return slowest{} }
	})
	v := w.join()
	w.expect("no rules", "", route{v, sky})
	rule := preferring("free")
	rule.Match = []momq.Match{momq.Exists("absent")}
	if err := v.install(rule); err != nil {
		t.Fatal(err)
	}
	w.expect("unmatched, and so on the soonest path", "", route{v, wifi})
	if err := v.remove(rule.ID); err != nil {
		t.Fatal(err)
	}
	w.expect("no rules again", "", route{v, sky})
}

func TestRulesAndLabelsChangeInMidStream(t *testing.T) {
	w := newWorld(t, momq.ServerConfig{})
	v := w.join(preferring("metered"))
	w.expect("as installed", "", route{v, wifi})
	if err := v.install(preferring("free")); err != nil {
		t.Fatal(err)
	}
	w.expect("replaced", "", route{v, sky})

	v.relabel(sky, nil)
	w.RunFor(3 * skyRTT)
	w.expect("no path is free", "", route{v, wifi})
	v.relabel(sky, scheduler.Labels{"cost_class": "free"})
	w.RunFor(3 * skyRTT)
	w.expect("free again", "", route{v, sky})
}

func TestPreferenceYieldsWhileItsPathIsDown(t *testing.T) {
	w := newWorld(t, momq.ServerConfig{})
	v := w.join(preferring("free"))
	v.links[sky].SetLoss(1)
	w.expect("the free path is silent", "", route{v, wifi})
	w.await("the report", func() bool {
		return len(v.Paths()) == 1 || v.Paths()[0].Status+v.Paths()[1].Status == momq.PathDegraded
	})
	w.RunFor(time.Minute) // long enough for the path to be given up
	v.links[sky].SetLoss(0)
	w.RunFor(time.Minute)
	w.expect("it is back, with its labels", "", route{v, sky})
}

func TestLabelsSurviveRebinding(t *testing.T) {
	w := newWorld(t, momq.ServerConfig{})
	v := w.join(preferring("free"))
	v.links[sky].RebindAddress()
	w.RunFor(30 * time.Second)
	w.expect("behind a new address", "", route{v, sky})
}

func TestPaperRulesAvoidAReconfiguration(t *testing.T) {
	w := newWorld(t, momq.ServerConfig{})
	v, earthbound := w.join(paper()...), w.join(paper()...)
	earthbound.relabel(sky, scheduler.Labels{"cost_class": "free"})
	w.RunFor(time.Second)
	w.expect("a keyframe", "frame_type=IDR", route{v, sky})
	w.expect("a forged zone", "frame_type=IDR leo_state=reconf", route{v, sky})

	w.RunFor(11910*time.Millisecond - w.Elapsed())
	w.expect("a frame in the zone", "frame_type=P depends_on=0", route{v, sky})
	keyframe := "frame_type=P depends_on=" + strconv.Itoa(w.sent)
	w.expect("a keyframe in the zone", "frame_type=IDR", route{v, wifi}, route{earthbound, sky})

	w.RunFor(time.Second)
	child := "frame_type=P depends_on=" + strconv.Itoa(w.sent)
	w.expect("a frame follows its keyframe", keyframe, route{v, wifi}, route{earthbound, sky})
	w.expect("and the next follows that", child, route{v, wifi})
	w.group++
	w.expect("but not from another group", keyframe, route{v, sky})
}

func TestPendingKeyframeRaisesUrgency(t *testing.T) {
	w := newWorld(t, momq.ServerConfig{})
	v := w.join(paper()...)
	urgencyBehind := func(size int, wait time.Duration) uint8 {
		w.publish(size, "frame_type=IDR")
		w.RunFor(wait)
		w.publish(1000, "frame_type=P")
		w.await("both frames", func() bool { return v.objects == w.sent })
		w.RunFor(time.Second)
		return w.directives[len(w.directives)-1].Priority
	}
	if got := urgencyBehind(5000, 10*time.Millisecond); got != 0 {
		t.Errorf("behind a keyframe that fits the window: urgency %d", got)
	}
	if got := urgencyBehind(100_000, 10*time.Millisecond); got != 255 {
		t.Errorf("behind a keyframe of several rounds: urgency %d", got)
	}
	// The free path's window has grown by now, while the other's has not.
	if got := urgencyBehind(30_000, 10*time.Millisecond); got != 0 {
		t.Errorf("behind a keyframe that fits the window of its own path: urgency %d", got)
	}
	if got := urgencyBehind(2_000_000, 2*time.Second); got != 0 {
		t.Errorf("after the keyframe is acknowledged: urgency %d", got)
	}
}

func TestBalancingSplitsAnObject(t *testing.T) {
	for _, balancing := range []scheduler.Balancing{scheduler.SinglePath, scheduler.MultiPath} {
		w := newWorld(t, momq.ServerConfig{})
		v := w.join(momq.Rule{Actions: []momq.Action{{Type: 0x3f, Params: "of a later day"}, momq.Balance(balancing)}})
		w.publish(300_000, "")
		w.await("the object", func() bool { return v.objects == 1 })
		lesser := min(v.links[sky].Stats(netsim.Down).DeliveredBytes, v.links[wifi].Stats(netsim.Down).DeliveredBytes)
		if split := lesser > 25_000; split != (balancing == scheduler.MultiPath) {
			t.Errorf("balancing %d: %d bytes on the lesser link", balancing, lesser)
		}
	}
}

func TestOperatorPrevails(t *testing.T) {
	var skyAddr netip.Addr
	tier := func(onSky, elsewhere string) func(_, remote netip.AddrPort) scheduler.Labels {
		return func(_, remote netip.AddrPort) scheduler.Labels {
			if remote.Addr() == skyAddr {
				return scheduler.Labels{"tier": onSky, "cost_class": "unknown"}
			}
			return scheduler.Labels{"tier": elsewhere}
		}
	}
	w := newWorld(t, momq.ServerConfig{
		Rules:       []momq.Rule{{Name: "gold", Actions: []momq.Action{momq.Prefer("tier", "gold")}}},
		FixedLabels: []string{"tier"},
	}, func(c *moqt.Config) { c.Transport.Labels = tier("gold", "tin") })
	v, session := w.newViewer(nil)
	skyAddr = session.Transport.Paths[sky].Local
	session.Transport.Paths[wifi].Labels["tier"] = "gold"
	rule := preferring("metered")
	rule.Priority = 1000
	v.connect(session, []momq.Rule{rule})
	w.await("subscribing", func() bool { return v.subscribed })
	w.expect("the operator's rule and label", "", route{v, sky})
	for _, p := range v.Paths() {
		if l := p.Labels; (l["tier"] == "gold") != (l["cost_class"] == "free") {
			t.Errorf("path %d has the labels %v", p.ID, l)
		}
	}

	w.server.SetLabels(tier("tin", "gold"))
	w.expect("new labels", "", route{v, wifi})
	w.server.SetLabels(nil)
	w.expect("the transport's labels again", "", route{v, sky})
	if err := w.server.SetRules([]momq.Rule{{Name: "idle"}}); err == nil {
		t.Error("a rule without an action passes")
	}
	if got := w.server.Stats().Matches["gold"]; got != 3 {
		t.Errorf("the operator's rule has matched %d objects, want 3", got)
	}
	if err := w.server.SetRules(nil); err != nil {
		t.Fatal(err)
	}
	w.expect("the subscriber's rule alone", "", route{v, wifi})
}
