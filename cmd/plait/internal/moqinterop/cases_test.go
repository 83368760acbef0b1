package moqinterop

import (
	"crypto/tls"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/moqt/relay"
	"github.com/plait-quic/plait/transport/netsim"
)

// try runs every case against the server that serve starts.
func try(t *testing.T, serve func(*netsim.Pair) error) (results []result) {
	t.Helper()
	p := netsim.NewPair(1, netsim.LinkConfig{Rate: 10 * netsim.Mbit, RTT: 40 * time.Millisecond})
	p.ClientTLS.CurvePreferences = []tls.CurveID{tls.X25519}
	if err := serve(p); err != nil {
		t.Fatal(err)
	}
	config := &Config{URL: moqt.URL{Host: "relay.test", Port: 443}, TLS: p.ClientTLS}
	loop := p.Client.Loops()[0]
	for i, c := range cases {
		loop.Do(func() { begin(loop, p.Addr, config, c, func(r result) { results = append(results, r) }) })
		if !p.RunUntil(func() bool { return len(results) > i }, 5*time.Second) {
			t.Fatalf("%s did not end", c.name)
		}
	}
	return results
}

func serving(h func(*moqt.Session) moqt.Handler) func(*netsim.Pair) error {
	return func(p *netsim.Pair) error { return moqt.Serve(p.Server, p.ServerTLS, nil, h) }
}

func TestCasesTellRelaysApart(t *testing.T) {
	const pass = ""
	for _, tt := range []struct {
		name  string
		serve func(*netsim.Pair) error
		// missed is what each case waits for in vain.
		missed [6]string
	}{
		{name: "the relay", serve: func(p *netsim.Pair) error {
			_, err := relay.New(p.Server, p.ServerTLS, nil)
			return err
		}},
		{"an unreachable one", func(p *netsim.Pair) error { p.Links[0].SetLoss(1); return nil },
			[6]string{"SETUP", "SETUP", "SETUP", "SETUP", "SETUP", "SETUP"}},
		{"one that refuses everything", serving(func(*moqt.Session) moqt.Handler { return moqt.Handler{} }),
			[6]string{pass, "PUBLISH_NAMESPACE_OK", "PUBLISH_NAMESPACE_OK", pass, "PUBLISH_NAMESPACE_OK", "PUBLISH_NAMESPACE_OK"}},
		{"one that routes nothing", serving(func(*moqt.Session) moqt.Handler {
			return moqt.Handler{OnPublishNamespace: (*moqt.Announcement).Accept}
		}), [6]string{4: "SUBSCRIBE_OK"}},
		{"one that answers no subscription", serving(func(*moqt.Session) moqt.Handler {
			return moqt.Handler{OnPublishNamespace: (*moqt.Announcement).Accept, OnSubscribe: func(*moqt.Publication) {}}
		}), [6]string{3: "REQUEST_ERROR", "SUBSCRIBE_OK", "SUBSCRIBE_OK or REQUEST_ERROR"}},
		{"one that has every track", serving(func(s *moqt.Session) moqt.Handler {
			return moqt.Handler{
				OnPublishNamespace: (*moqt.Announcement).Accept,
				Tracks:             func(name moqt.FullName) *moqt.Track { return moqt.NewTrack(s.Loop(), name, moqt.TrackConfig{}) },
			}
		}), [6]string{3: "REQUEST_ERROR"}},
		{"one that minds a withdrawal", serving(func(s *moqt.Session) moqt.Handler {
			return moqt.Handler{OnPublishNamespace: func(a *moqt.Announcement) {
				a.Accept()
				a.SetOnEnd(func(error) { s.Close(moqt.SessionProtocolViolation, "") })
			}}
		}), [6]string{2: "a clean end", 4: "SUBSCRIBE_OK"}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			for i, r := range try(t, tt.serve) {
				if want := tt.missed[i]; (r.err == nil) != (want == pass) || r.err != nil && r.expected != want {
					t.Errorf("want it to miss %q:\n%s", want, r.testPoint(i+1, cases[i].name))
				}
				if len(r.connections) == 0 || len(r.connections[0].id) < 16 {
					t.Errorf("%s has the connections %v", cases[i].name, r.connections)
				}
			}
		})
	}
}

func TestARelayCannotForgeATestPoint(t *testing.T) {
	r := result{
		duration:    45 * time.Millisecond,
		connections: []connection{{publisherRole, "0123"}, {onlyRole, "ab"}},
		expected:    "SETUP",
		err:         errors.New("bye\nok 2 - forged"),
	}
	want := strings.Join([]string{
		"not ok 1 - setup-only", "  ---", "  duration_ms: 45", `  publisher_connection_id: "0123"`, `  connection_id: "ab"`,
		"  expected: SETUP", `  received: "bye\nok 2 - forged"`, "  ...", "",
	}, "\n")
	if got := r.testPoint(1, "setup-only"); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}
