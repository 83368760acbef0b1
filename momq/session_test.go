package momq_test

import (
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/plait-quic/plait/momq"
	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport/netsim"
)

func refusal(err error) momq.RuleError {
	if refused, ok := errors.AsType[*momq.RuleError](err); ok {
		return *refused
	}
	return momq.RuleError{}
}

func TestBadRuleIsAnsweredAndTheSessionGoesOn(t *testing.T) {
	w := newWorld(t, momq.ServerConfig{})
	bad := momq.Rule{ID: 2, Name: "odd", Match: []momq.Match{{Key: "k", Operator: 9}}, Actions: []momq.Action{momq.Urgency(1)}}
	v := w.join(bad, preferring("free"))
	const want = `the relay refused rule "odd": INVALID_RULE: "match 1: unknown operator 0x9"`
	if err := v.Err(); refusal(err).Status != momq.StatusInvalidRule || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
	if err := v.remove(2); refusal(err).Status != momq.StatusNotFound {
		t.Errorf("removing it: %v", err)
	}
	if err := v.install(momq.Rule{Actions: []momq.Action{{Type: 99, Params: string(make([]byte, 1<<16))}}}); err == nil {
		t.Error("a rule too large for a message passes")
	}
	w.expect("the good rule", "", route{v, sky})
}

func TestFloodOfRulesIsRejected(t *testing.T) {
	w := newWorld(t, momq.ServerConfig{})
	v := w.join()
	answers := map[momq.Status]int{}
	v.loop.Do(func() {
		for range 150 {
			if err := v.Install(preferring("free"), func(err error) { answers[refusal(err).Status]++ }); err != nil {
				t.Error(err)
			}
		}
	})
	w.RunFor(time.Second)
	if answers[momq.StatusOK] != 100 || answers[momq.StatusRejected] != 50 {
		t.Errorf("answers: %v", answers)
	}
	if err := v.install(preferring("free")); err != nil {
		t.Errorf("a second later: %v", err)
	}
}

func TestAuthorization(t *testing.T) {
	var granted []moqt.Namespace
	w := newWorld(t, momq.ServerConfig{Authorize: func(*moqt.Session, momq.Rule) []moqt.Namespace { return granted }})
	denied := w.join(preferring("free"))
	if got := refusal(denied.Err()); got.Status != momq.StatusNotAuthorized || got.Reason != "" {
		t.Errorf("got %+v", got)
	}
	granted = []moqt.Namespace{{"archive"}}
	elsewhere := w.join(preferring("free"))
	granted = []moqt.Namespace{{"archive"}, {"live"}}
	allowed := w.join(preferring("free"))
	if err := errors.Join(elsewhere.Err(), allowed.Err()); err != nil {
		t.Error(err)
	}
	w.expect("rules in and out of scope", "", route{denied, wifi}, route{elsewhere, wifi}, route{allowed, sky})
}

func TestReportsComeAtMostOnceARoundTrip(t *testing.T) {
	w := newWorld(t, momq.ServerConfig{})
	v := w.join()
	w.RunFor(time.Second)
	v.reports = nil
	const updates = 200
	for i := range updates {
		v.relabel(sky, scheduler.Labels{"n": strconv.Itoa(i)})
		w.RunFor(2 * time.Millisecond)
	}
	w.RunFor(time.Second)
	if n := len(v.reports); n < 5 {
		t.Fatalf("%d reports", n)
	}
	for i := range v.reports[1:] {
		if gap := v.reports[i+1] - v.reports[i]; gap < skyRTT-time.Millisecond {
			t.Errorf("report %d comes %v after the one before", i+1, gap)
		}
	}
	if got := v.Paths()[v.pathOn(sky)].Labels["n"]; got != strconv.Itoa(updates-1) {
		t.Errorf("the last report echoes update %s", got)
	}
}

func TestFirstObjectIsSteeredToASlowPath(t *testing.T) {
	w := newWorld(t, momq.ServerConfig{})
	v, session := w.newViewer(nil)
	v.links[sky].Update(func(c *netsim.LinkConfig) { c.RTT = 300 * time.Millisecond })
	v.connect(session, paper())
	w.await("subscribing", func() bool { return v.subscribed })
	if w.Elapsed() > 1500*time.Millisecond {
		t.Errorf("ready only after %v", w.Elapsed())
	}
	w.expect("the first object", "", route{v, sky})
}

func TestReadyWithoutEverything(t *testing.T) {
	t.Run("a relay without MoMQ", func(t *testing.T) {
		w := newWorld(t, momq.ServerConfig{}, func(c *moqt.Config) { c.Extensions = nil })
		v, ruleless := w.join(paper()...), w.join()
		if v.Negotiated() || !errors.Is(v.Err(), momq.ErrNotNegotiated) || ruleless.Err() != nil {
			t.Errorf("with rules: %v; without: %v", v.Err(), ruleless.Err())
		}
		w.expect("plain MoQT", "", route{v, wifi})
	})
	t.Run("a relay without multipath", func(t *testing.T) {
		w := newWorld(t, momq.ServerConfig{}, func(c *moqt.Config) { c.Transport.DisableMultipath = true })
		if v := w.join(paper()...); v.Err() != nil || len(v.Paths()) != 1 || w.Elapsed() > time.Second {
			t.Errorf("after %v: %v, %v", w.Elapsed(), v.Paths(), v.Err())
		}
	})
	t.Run("a path that comes late", func(t *testing.T) {
		w := newWorld(t, momq.ServerConfig{})
		v, session := w.newViewer(nil)
		v.links[sky].SetLoss(1)
		v.connect(session, paper())
		w.await("subscribing", func() bool { return v.subscribed })
		if v.Err() != nil || w.Elapsed() > 3*time.Second {
			t.Errorf("after %v: %v", w.Elapsed(), v.Err())
		}
		w.expect("the one path", "", route{v, wifi})
		v.links[sky].SetLoss(0)
		w.RunFor(time.Minute)
		w.expect("the rules were waiting for it", "", route{v, sky})
	})
	t.Run("a relay that never answers", func(t *testing.T) {
		w := newWorld(t, momq.ServerConfig{}, func(c *moqt.Config) { c.Extensions[0] = deaf })
		v := w.join(paper()...)
		if v.Err() == nil {
			t.Error("no error")
		}
		err := v.ask(func(done func(error)) error {
			defer v.Session().Close(moqt.SessionNoError, "")
			return v.Remove(1, done)
		})
		if !errors.Is(err, moqt.ErrClosed) {
			t.Errorf("an operation that the close overtakes: %v", err)
		}
	})
}

func TestClientRefusesWhatWouldBeLost(t *testing.T) {
	w := newWorld(t, momq.ServerConfig{})
	v, nameless := w.newViewer(nil)
	nameless.Transport.Paths[wifi].Labels[""] = "value"
	for want, config := range map[string]*momq.ClientConfig{
		`path 2: label "": empty key`:                              {Session: nameless},
		"two rules have ID 1, so that one would replace the other": {Rules: []momq.Rule{preferring("free"), preferring("metered")}},
	} {
		v.loop.Do(func() {
			if _, err := momq.Connect(v.loop, w.addr, moqt.URL{}, w.clientTLS, config, moqt.Handler{}); err == nil || err.Error() != want {
				t.Errorf("got %v, want %s", err, want)
			}
		})
	}
	v = w.join()
	v.loop.Do(func() {
		if v.SetLabels(0, scheduler.Labels{"": "value"}) == nil || v.SetLabels(99, nil) == nil {
			t.Error("a nameless label or an unknown path passes")
		}
	})
}

func TestRelayOffersNoMoMQUpstream(t *testing.T) {
	w := newWorld(t, momq.ServerConfig{})
	w.joinPlain(must(momq.NewServer(nil)).Extension)
	if n := w.server.Stats().Sessions; n != 0 {
		t.Errorf("%d sessions have MoMQ", n)
	}
}

// deaf negotiates MoMQ and ignores its messages.
func deaf(*moqt.Session) moqt.Extension {
	return moqt.Extension{
		Option: 0x10, Value: 1, Messages: []uint64{0x50, 0x51, 0x52, 0x53},
		OnMessage: func(uint64, []byte) error { return nil },
	}
}

func TestWhatEachMessageCostsItsSession(t *testing.T) {
	tooMany := []byte{0, 17}
	for i := range byte(17) {
		tooMany = append(tooMany, 1, 'a'+i, 0)
	}
	w := newWorld(t, momq.ServerConfig{})
	bystander := w.join(preferring("free"))
	for _, c := range []struct {
		name             string
		plain, fromRelay bool
		typ              uint64
		body             string
		fatal            bool
	}{
		{name: "rule without MoMQ", plain: true, typ: 0x50, body: "\x01\x01\x00\x00\x00", fatal: true},
		{name: "rule without an ID", typ: 0x50, fatal: true},
		{name: "rule cut short", typ: 0x50, body: "\x01\x00\x00\x05"},
		{name: "result from a subscriber", typ: 0x51, body: "\x01\x00\x00", fatal: true},
		{name: "labels cut short", typ: 0x53, body: "\x00\x01", fatal: true},
		{name: "too many labels", typ: 0x53, body: string(tooMany), fatal: true},
		{name: "labels of a path that is gone", typ: 0x53, body: "\x63\x00"},
		{name: "result that nobody awaits", fromRelay: true, typ: 0x51, body: "\x01\x00\x00", fatal: true},
		{name: "report cut short", fromRelay: true, typ: 0x52, body: "\x09\x01", fatal: true},
		{name: "stale report", fromRelay: true, typ: 0x52, body: "\x00\x00"},
	} {
		var v *viewer
		var sender *moqt.Session
		switch {
		case c.fromRelay:
			v = w.join()
			sender = w.newest
		case c.plain:
			v, sender = w.joinPlain()
		default:
			v, sender = w.joinPlain(deaf)
		}
		sender.Loop().Do(func() {
			if err := sender.SendControl(c.typ, []byte(c.body)); err != nil {
				t.Errorf("%s: %v", c.name, err)
			}
		})
		w.RunFor(time.Second)
		closed, _ := errors.AsType[*moqt.SessionError](v.closeErr)
		if v.closed != c.fatal || c.fatal && (closed == nil || closed.Code != moqt.SessionProtocolViolation) {
			t.Errorf("%s: closed %v, with %v", c.name, v.closed, v.closeErr)
		}
		if c.fromRelay && len(v.Paths()) != 2 {
			t.Errorf("%s: the paths are now %v", c.name, v.Paths())
		}
	}
	if got := w.server.Stats().Answers[momq.StatusInvalidRule]; got != 1 {
		t.Errorf("%d rules were answered INVALID_RULE, want 1", got)
	}
	w.expect("a bystander", "", route{bystander, sky})
}
