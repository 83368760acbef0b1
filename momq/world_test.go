package momq_test

import (
	"crypto/tls"
	"net/netip"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/plait-quic/plait/momq"
	"github.com/plait-quic/plait/momq/leo"
	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/moqt/relay"
	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/netsim"
)

// Every viewer has these two links, in this order.
const (
	sky  = 0 // slow and free
	wifi = 1 // fast and metered
)

const skyRTT = 40 * time.Millisecond

var video = moqt.FullName{Namespace: moqt.Namespace{"live", "cam"}, Name: "video"}

// A world is a publisher and a relay on an ideal network, which viewers join.
type world struct {
	*netsim.Network
	t         testing.TB
	server    *momq.Server
	addr      netip.AddrPort
	clientTLS *tls.Config

	publisher *transport.Loop
	track     *moqt.Track
	group     uint64
	sent      int
	// directives are what the relay gave the objects of all viewers, in order.
	directives []scheduler.Directive
	// newest is the relay's end of the latest session.
	newest *moqt.Session
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// newWorld starts a relay with the marker and the MinRTT scheduler. Each edit
// may change its sessions' configuration.
func newWorld(t testing.TB, config momq.ServerConfig, edits ...func(*moqt.Config)) *world {
	config.Annotators = append(config.Annotators, leo.Marker(leo.Starlink()))
	w := &world{Network: netsim.New(1), t: t, server: must(momq.NewServer(&config))}
	sessions := &moqt.Config{
		Transport:  &transport.Config{Scheduler: scheduler.MinRTT},
		Extensions: []func(*moqt.Session) moqt.Extension{w.server.Extension, w.probe},
	}
	for _, edit := range edits {
		edit(sessions)
	}
	var serverTLS *tls.Config
	w.clientTLS, serverTLS = netsim.TLSConfigs()
	endpoint := w.NewHost().NewEndpoint(netsim.EndpointConfig{Ports: []uint16{4443}})
	must(relay.New(endpoint, serverTLS, &relay.Config{Session: sessions}))
	w.addr = endpoint.Addrs()[0]

	link := w.NewLink(netsim.LinkConfig{Name: "studio", RTT: time.Millisecond})
	w.publisher = w.NewHost(link).NewEndpoint(netsim.EndpointConfig{}).Loops()[0]
	w.publisher.Do(func() {
		w.track = moqt.NewTrack(w.publisher, video, moqt.TrackConfig{})
		h := moqt.Handler{Tracks: func(moqt.FullName) *moqt.Track { return w.track }}
		must(moqt.Connect(w.publisher, w.addr, moqt.URL{}, w.clientTLS, nil, h)).PublishNamespace(video.Namespace, moqt.RequestHandler{})
	})
	w.RunFor(50 * time.Millisecond)
	return w
}

func (w *world) probe(s *moqt.Session) moqt.Extension {
	w.newest = s
	return moqt.Extension{OnQueued: func(_ *moqt.Outgoing, d *scheduler.Directive, _ scheduler.MessageID) {
		w.directives = append(w.directives, *d)
	}}
}

func (w *world) await(what string, done func() bool) {
	w.t.Helper()
	if !w.RunUntil(done, 10*time.Second) {
		w.t.Fatalf("%s: not within 10 s", what)
	}
}

// publish writes one object, with the metadata "key=value key=value", as a
// subgroup of its own in the current group.
func (w *world) publish(size int, metadata string) {
	id := uint64(w.sent)
	w.sent++
	m := moqt.Metadata(nil).Add("object_id", strconv.FormatUint(id, 10))
	for _, pair := range strings.Fields(metadata) {
		key, value, _ := strings.Cut(pair, "=")
		m = m.Add(key, value)
	}
	w.publisher.Do(func() {
		subgroup := w.track.OpenSubgroup(moqt.Subgroup{Group: w.group, ID: id})
		if err := subgroup.Write(moqt.Object{ID: id, Properties: m.Properties(), Payload: make([]byte, size)}); err != nil {
			w.t.Error(err)
		}
		subgroup.Close()
	})
}

// A viewer is a subscriber with two links of its own.
type viewer struct {
	*momq.Client
	w     *world
	links [2]*netsim.Link
	host  *netsim.Host
	loop  *transport.Loop

	subscribed, closed bool
	closeErr           error
	// missed counts the objects published before it subscribed.
	missed, objects int
	arrivals        map[uint64]time.Duration
	reports         []time.Duration
	mark            [2]int64
}

// newViewer attaches the links to the core, or else to a shared link.
func (w *world) newViewer(via *netsim.Link) (*viewer, *moqt.Config) {
	v := &viewer{w: w, arrivals: map[uint64]time.Duration{}}
	v.links[sky] = w.NewLink(netsim.LinkConfig{Name: "sky", Via: via, Rate: 80 * netsim.Mbit, RTT: skyRTT})
	v.links[wifi] = w.NewLink(netsim.LinkConfig{Name: "wifi", Via: via, Rate: 50 * netsim.Mbit, RTT: 15 * time.Millisecond})
	v.host = w.NewHost(v.links[:]...)
	v.loop = v.host.NewEndpoint(netsim.EndpointConfig{}).Loops()[0]
	return v, &moqt.Config{Transport: &transport.Config{Paths: []transport.PathConfig{
		{Local: v.host.Addr(sky), Labels: scheduler.Labels{"link_type": "satellite", "cost_class": "free"}},
		{Local: v.host.Addr(wifi), Labels: scheduler.Labels{"cost_class": "metered"}},
	}}}
}

func (v *viewer) handler() moqt.Handler {
	return moqt.Handler{
		OnReady: func(s *moqt.Session) {
			s.Subscribe(video, moqt.SubscribeOptions{}, moqt.TrackHandler{
				OnAccept: func(moqt.TrackInfo) { v.subscribed, v.missed = true, v.w.sent },
				OnObject: func(o moqt.Object) { v.objects, v.arrivals[o.ID] = v.objects+1, v.w.Elapsed() },
			})
		},
		OnClose: func(err error) { v.closed, v.closeErr = true, err },
	}
}

func (v *viewer) connect(session *moqt.Config, rules []momq.Rule) {
	config := &momq.ClientConfig{Session: session, Rules: rules, OnPaths: func([]momq.Path) {
		v.reports = append(v.reports, v.w.Elapsed())
	}}
	v.loop.Do(func() {
		v.Client = must(momq.Connect(v.loop, v.w.addr, moqt.URL{}, v.w.clientTLS, config, v.handler()))
	})
}

// join returns a viewer that has subscribed.
func (w *world) join(rules ...momq.Rule) *viewer {
	w.t.Helper()
	return w.joinVia(nil, rules...)
}

func (w *world) joinVia(via *netsim.Link, rules ...momq.Rule) *viewer {
	w.t.Helper()
	v, session := w.newViewer(via)
	v.connect(session, rules)
	w.await("subscribing", func() bool { return v.subscribed })
	return v
}

// joinPlain returns a viewer without a [momq.Client].
func (w *world) joinPlain(extensions ...func(*moqt.Session) moqt.Extension) (*viewer, *moqt.Session) {
	v, config := w.newViewer(nil)
	config.Extensions = extensions
	var session *moqt.Session
	v.loop.Do(func() { session = must(moqt.Connect(v.loop, w.addr, moqt.URL{}, w.clientTLS, config, v.handler())) })
	w.await("subscribing", func() bool { return v.subscribed })
	w.RunFor(10 * skyRTT)
	return v, session
}

// ask runs a rule operation and returns its answer.
func (v *viewer) ask(operation func(done func(error)) error) (answer error) {
	v.w.t.Helper()
	answered := false
	v.loop.Do(func() {
		if answer = operation(func(err error) { answer, answered = err, true }); answer != nil {
			answered = true
		}
	})
	v.w.await("an answer", func() bool { return answered })
	return answer
}

func (v *viewer) install(r momq.Rule) error {
	return v.ask(func(done func(error)) error { return v.Install(r, done) })
}

func (v *viewer) remove(id uint64) error {
	return v.ask(func(done func(error)) error { return v.Remove(id, done) })
}

// pathOn returns the ID of the live path over a link.
func (v *viewer) pathOn(link int) (id scheduler.PathID) {
	v.loop.Do(func() {
		for _, p := range v.Session().Conn().AppendPaths(nil) {
			if p.Local.Addr() == v.host.Addr(link) {
				id = p.ID
			}
		}
	})
	return id
}

func (v *viewer) relabel(link int, labels scheduler.Labels) {
	id := v.pathOn(link)
	v.loop.Do(func() {
		if err := v.SetLabels(id, labels); err != nil {
			v.w.t.Error(err)
		}
	})
}

// A route is the link that a viewer should get objects over.
type route struct {
	viewer *viewer
	link   int
}

// expect publishes an object and checks, by the links' own counters, that it
// reaches each viewer by its route.
func (w *world) expect(what, metadata string, routes ...route) {
	w.t.Helper()
	const size = 10_000 // within the first window, which MinRTT would overflow
	for _, r := range routes {
		for i, link := range r.viewer.links {
			r.viewer.mark[i] = link.Stats(netsim.Down).DeliveredBytes
		}
	}
	w.publish(size, metadata)
	for _, r := range routes {
		w.await(what, func() bool { return r.viewer.missed+r.viewer.objects == w.sent })
	}
	for i, r := range routes {
		if got := r.viewer.links[r.link].Stats(netsim.Down).DeliveredBytes - r.viewer.mark[r.link]; got < size {
			w.t.Errorf("%s: viewer %d got %d of %d bytes over %s", what, i, got, size, r.viewer.links[r.link].Name())
		}
	}
	w.RunFor(skyRTT)
}

func preferring(cost string) momq.Rule {
	return momq.Rule{ID: 1, Actions: []momq.Action{momq.Prefer("cost_class", cost)}}
}

func paper() []momq.Rule { return must(momq.LoadRules("paper")) }
