package redial

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"log/slog"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/plait-quic/plait/internal/mediatest"
	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/moqt/media"
	"github.com/plait-quic/plait/moqt/relay"
	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/netsim"
)

var clip = mediatest.Clip{Frames: 250, GOP: 25, Size: 100} // 10 s

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// A server is a host whose relay can be restarted.
type server struct {
	*relay.Relay
	link     *netsim.Link
	host     *netsim.Host
	endpoint *transport.Endpoint
	tls      *tls.Config
	url      moqt.URL
}

func newServer(n *netsim.Network) *server {
	s := &server{link: n.NewLink(netsim.LinkConfig{RTT: 10 * time.Millisecond})}
	s.host = n.NewHost(s.link)
	_, s.tls = netsim.TLSConfigs()
	s.start()
	return s
}

func (s *server) start() {
	s.link.SetLoss(0)
	s.endpoint = s.host.NewEndpoint(netsim.EndpointConfig{Ports: []uint16{4443}})
	s.Relay = must(relay.New(s.endpoint, s.tls, nil))
	s.url = moqt.URL{Host: s.endpoint.Addrs()[0].Addr().String(), Port: 4443}
}

func (s *server) kill() {
	s.link.SetLoss(1)
	must(0, s.endpoint.Close())
}

type client struct {
	*Keeper
	tls     *tls.Config
	log     strings.Builder
	dialed  []moqt.URL
	ended   int
	failure *Failure
}

// dial lets setUp add to the configuration, and returns what serves tracks.
func dial(n *netsim.Network, url moqt.URL, setUp func(*transport.Loop, *Config) func(moqt.FullName) *moqt.Track) *client {
	c, loop := new(client), n.NewHost().NewEndpoint(netsim.EndpointConfig{}).Loops()[0]
	c.tls, _ = netsim.TLSConfigs()
	session := &moqt.Config{Transport: &transport.Config{KeepAlive: time.Second, IdleTimeout: 5 * time.Second, HandshakeTimeout: 2 * time.Second}}
	config := Config{
		URL: url, Patience: 20 * time.Second, Log: slog.New(slog.NewTextHandler(&c.log, nil)),
		OnReady: func(*moqt.Session) {}, OnClosed: func(*moqt.Session) {}, Busy: func(*moqt.Session) bool { return true },
		OnEnd: func(f *Failure) { c.ended, c.failure = c.ended+1, f },
	}
	loop.Do(func() {
		var tracks func(moqt.FullName) *moqt.Track
		if setUp != nil {
			tracks = setUp(loop, &config)
		}
		config.Connect = func(addr netip.AddrPort, url moqt.URL, h moqt.Handler) (*moqt.Session, error) {
			c.dialed, h.Tracks = append(c.dialed, url), tracks
			return moqt.Connect(loop, addr, url, c.tls, session, h)
		}
		c.Keeper = Start(loop, config)
	})
	return c
}

// A broadcast is a publisher and a subscriber of one relay.
type broadcast struct {
	*netsim.Network
	server   *server
	pub, sub *client

	video          []media.Frame
	longestSilence time.Duration
	results        []error
}

func newBroadcast() *broadcast {
	b := &broadcast{Network: netsim.New(1)}
	b.server = newServer(b.Network)
	namespace, done := moqt.Namespace{"a"}, func(err error) { b.results = append(b.results, err) }
	b.pub = dial(b.Network, b.server.url, func(loop *transport.Loop, c *Config) func(moqt.FullName) *moqt.Track {
		source := must(media.Load("clip", clip.MP4(mediatest.Layout{Frames: 1})))
		p := media.NewPublisher(loop, source, media.PublisherConfig{Namespace: namespace, Reconnect: true, OnDone: done})
		c.OnReady = p.Announce
		return p.Track
	})
	var last time.Time
	config := media.SubscriberConfig{Namespace: namespace, Reconnect: true, OnDone: done, OnFrame: func(f media.Frame) {
		if f.Track == "video" {
			if !last.IsZero() {
				b.longestSilence = max(b.longestSilence, b.Now().Sub(last))
			}
			b.video, last = append(b.video, f), b.Now()
		}
	}}
	b.sub = dial(b.Network, b.server.url, func(_ *transport.Loop, c *Config) func(moqt.FullName) *moqt.Track {
		var s *media.Subscriber
		c.Busy = func(session *moqt.Session) bool { return s.Session() == session }
		c.OnReady = func(session *moqt.Session) {
			if s == nil {
				s = media.Subscribe(session, config)
			} else {
				s.Resubscribe(session)
			}
		}
		return nil
	})
	b.RunUntil(func() bool { return len(b.video) == 30 }, time.Minute)
	return b
}

// finish requires that both end well, and that the video goes on only at keyframes.
func (b *broadcast) finish(t *testing.T, frames int, silence time.Duration) {
	t.Helper()
	if b.RunUntil(func() bool { return len(b.results) == 2 }, time.Minute); len(b.results) != 2 || errors.Join(b.results...) != nil {
		t.Fatalf("the results are %v:\n%s\n%s", b.results, &b.pub.log, &b.sub.log)
	}
	for i, f := range b.video[1:] {
		if before := b.video[i]; f.Time <= before.Time || f.ID != 0 && f.ID != before.ID+1 {
			t.Fatalf("%+v follows %+v", f, before)
		}
	}
	if t.Logf("%d frames, at most %v apart", len(b.video), b.longestSilence); len(b.video) < frames || b.longestSilence > silence {
		t.Fail()
	}
	for _, c := range []*client{b.pub, b.sub} {
		if log := c.log.String(); strings.Count(log, "reconnecting") != 1 || strings.Count(log, "reconnected") != 1 {
			t.Error(log)
		}
	}
}

func TestGoAwayToAnotherRelayLosesNothing(t *testing.T) {
	b := newBroadcast()
	b.server.Drain(newServer(b.Network).url.String(), 5*time.Second)
	if b.RunFor(time.Second); len(b.sub.sessions) != 1 {
		t.Errorf("the subscriber has %d sessions", len(b.sub.sessions))
	}
	b.finish(t, clip.Frames, 150*time.Millisecond)
}

func TestDrainAndRestart(t *testing.T) {
	b := newBroadcast()
	b.server.Drain("", 3*time.Second)
	if b.RunFor(3100 * time.Millisecond); len(b.video) < 100 {
		t.Errorf("only %d frames by the end of the drain", len(b.video))
	}
	b.server.kill()
	b.RunFor(time.Second)
	b.server.start()
	b.finish(t, clip.Frames-clip.GOP, 4*time.Second)
}

func TestKillAndRestart(t *testing.T) {
	for _, downtime := range []time.Duration{0, 15 * time.Second} {
		b := newBroadcast()
		b.server.kill()
		b.RunFor(downtime)
		b.server.start()
		b.finish(t, clip.Frames-7*mediatest.FrameRate, max(downtime, 5*time.Second)+2500*time.Millisecond)
	}
}

func TestGivingUp(t *testing.T) {
	for name, tt := range map[string]struct {
		lose          func(*server, *client)
		after, within time.Duration
		dialing       bool
	}{
		"the relay stays away": {func(s *server, _ *client) { s.kill() }, 24 * time.Second, 27 * time.Second, false},
		"it drains for ever":   {func(s *server, _ *client) { s.Drain("", time.Second) }, 20 * time.Second, 21 * time.Second, false},
		"it is not trusted any more": {func(s *server, c *client) {
			c.tls = &tls.Config{RootCAs: x509.NewCertPool()}
			s.kill()
			s.start()
		}, 0, 7 * time.Second, true},
	} {
		n := netsim.New(1)
		s := newServer(n)
		c := dial(n, s.url, nil)
		n.RunFor(time.Minute)
		tt.lose(s, c)
		n.RunUntil(func() bool { return c.ended > 0 }, time.Minute)
		took := n.Elapsed() - time.Minute
		if n.RunFor(time.Minute); c.ended != 1 || c.failure == nil || c.failure.Dialing != tt.dialing || took < tt.after || took > tt.within || len(c.dialed) > 80 {
			t.Errorf("%s: ended %d times after %v and %d attempts, with %+v", name, c.ended, took, len(c.dialed), c.failure)
		}
	}
}

func TestUnreachableSuccessorIsNotTheOnlyHope(t *testing.T) {
	n := netsim.New(1)
	s, successor := newServer(n), newServer(n)
	successor.kill()
	s.url.Path = "/?token=secret"
	c := dial(n, s.url, nil)
	n.RunFor(2 * time.Second)
	s.Drain(successor.url.String(), time.Second/2)
	n.RunFor(time.Second)
	s.kill()
	s.start()
	n.RunFor(5 * time.Second)
	if log := c.log.String(); !strings.Contains(log, "reconnected relay="+s.url.Host) || strings.Contains(log, "secret") || c.dialed[1].Host != successor.url.Host || c.dialed[1].Path != "/?token=secret" {
		t.Errorf("dialed %v:\n%s", c.dialed, log)
	}
	c.loop.Do(c.Close)
	if n.RunFor(time.Second); c.ended != 1 || c.failure != nil {
		t.Errorf("ended %d times, with %+v", c.ended, c.failure)
	}
}
