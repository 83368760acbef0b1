package daemon

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/plait-quic/plait/momq"
	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/moqt/token"
	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/netsim"
	"github.com/plait-quic/plait/transport/webtransport"
)

func (w *world) connectWeb(host *netsim.Host, path string, config momq.ClientConfig) *client {
	w.t.Helper()
	return w.connectTo(host, moqt.URL{Host: "relay.test", Port: 443, Path: path, WebTransport: true}, config)
}

func TestWebTransportTakesTheSameTokens(t *testing.T) {
	w := newWorld(t)
	key := w.key("public", token.MLDSA65) // the largest
	w.start("token_keys = 'public'")
	live := []moqt.Namespace{{"live"}}
	publisher := w.connectWeb(w.newHost(1), "/?jwt="+w.issue(key, time.Hour, token.Grant{Publish: live}), momq.ClientConfig{})
	publisher.announce()
	viewer := w.issue(key, time.Hour, token.Grant{Subscribe: live})
	admitted := []*client{
		w.connectWeb(w.newHost(1), "/watch?token="+viewer, momq.ClientConfig{}),
		w.connectWeb(w.newHost(1), "", momq.ClientConfig{Session: &moqt.Config{Token: []byte(viewer)}}),
		w.connectWith(viewer),
	}
	for _, c := range admitted {
		c.subscribe()
	}
	refused := w.connectWeb(w.newHost(1), "", momq.ClientConfig{}).subscribe()
	publisher.send(10_000)
	for i, c := range admitted {
		if c.objects != 1 {
			t.Errorf("viewer %d has %d objects", i, c.objects)
		}
	}
	if e, ok := errors.AsType[*moqt.RequestError](*refused); !ok || e.Code != moqt.CodeUnauthorized {
		t.Errorf("without a token: %v", *refused)
	}
}

func TestRulesSteerOverWebTransport(t *testing.T) {
	w := newWorld(t)
	w.start("")
	publisher, host := w.connectWith(""), w.newHost(2)
	publisher.announce()
	metered := scheduler.Label{Key: "cost_class", Value: "metered"}
	paths := []transport.PathConfig{{Local: host.Addr(0)}, {Local: host.Addr(1), Labels: scheduler.Labels{metered.Key: metered.Value}}}
	rules, err := momq.LoadRules(w.write("rules.toml", "[[rule]]\nprefer = { cost_class = 'metered' }"))
	if err != nil {
		t.Fatal(err)
	}
	c := w.connectWeb(host, "", momq.ClientConfig{Session: &moqt.Config{Transport: &transport.Config{Paths: paths}}, Rules: rules})
	w.RunFor(time.Second)
	c.subscribe()
	publisher.send(200_000)
	c.do(func(s *moqt.Session) {
		if p := s.Conn().AppendPaths(nil); c.objects != 1 || len(p) != 2 || p[1].BytesReceived < 200_000 || p[0].BytesReceived > 20_000 {
			t.Errorf("%d objects over %+v", c.objects, p)
		}
	})
}

// A visitor is a connection that says nothing, or a session that sends no SETUP.
type visitor struct {
	transport.NopHandler
	closed error
}

func (v *visitor) OnClosed(_ *transport.EventConn, err error) { v.closed = err }

// visit asks for a session from an origin, or only connects if that is empty.
func (w *world) visit(origin string) *visitor {
	v, loop := new(visitor), w.newHost(1).NewEndpoint(netsim.EndpointConfig{}).Loops()[0]
	var err error
	loop.Do(func() {
		tlsConfig, addr := w.clientTLS.Clone(), w.endpoint.Addrs()[0]
		if tlsConfig.NextProtos = []string{webtransport.ALPN}; origin == "" {
			_, err = loop.Dial(addr, tlsConfig, &transport.Config{KeepAlive: time.Second}, v)
		} else {
			_, err = webtransport.Connect(loop, addr, "https://relay.test", tlsConfig, &webtransport.Config{Origin: origin, Protocols: []string{"moqt-18"}}, v)
		}
	})
	if err != nil {
		w.t.Fatal(err)
	}
	w.RunFor(time.Second)
	return v
}

func TestAConnectionWithoutASessionCountsAndTimesOut(t *testing.T) {
	w := newWorld(t)
	w.start("[limits]\nsessions = 2")
	silent, mute, excess := w.visit(""), w.visit("https://a.example"), w.visit("https://a.example")
	if silent.closed != nil || mute.closed != nil || excess.closed == nil || !strings.Contains(excess.closed.Error(), "too many sessions") {
		t.Errorf("the visitors ended with %v, %v and %v", silent.closed, mute.closed, excess.closed)
	}
	w.RunFor(9 * time.Second)
	if left, refused := w.metric("plait_sessions"), w.metric("plait_sessions_refused_total"); silent.closed == nil || mute.closed == nil || left != 0 || refused != 1 {
		t.Errorf("%v sessions are left, and %v were refused", left, refused)
	}
}

func TestOnlyListedOriginsAreAdmitted(t *testing.T) {
	w := newWorld(t)
	w.start("origins = 'https://A.example:443/'")
	listed, other := w.visit("https://a.example"), w.visit("https://b.example")
	if e, ok := errors.AsType[*webtransport.RefusedError](other.closed); listed.closed != nil || !ok || e.Status != 403 {
		t.Errorf("the pages got %v and %v", listed.closed, other.closed)
	}
	w.connectWeb(w.newHost(1), "", momq.ClientConfig{}) // a program has no origin
	if _, err := Load(Options{File: w.write("relay.toml", "origins = []")}); err == nil {
		t.Error("an empty list passes for none")
	}
}
