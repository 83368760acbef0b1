package daemon

import (
	"crypto/tls"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/plait-quic/plait/momq"
	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/moqt/token"
	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/netsim"
)

// A folder holds a configuration and the files that it names.
type folder struct {
	t   testing.TB
	dir string
}

func newFolder(t testing.TB) folder { return folder{t, t.TempDir()} }

func (f folder) write(name, text string) string {
	f.t.Helper()
	name = filepath.Join(f.dir, name)
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		f.t.Fatal(err)
	}
	return name
}

// key returns a new key, whose public half it writes.
func (f folder) key(name string, algorithm token.Algorithm) *token.PrivateKey {
	key, err := token.GenerateKey(algorithm)
	if err != nil {
		f.t.Fatal(err)
	}
	f.write(name, string(key.Public().Marshal()))
	return key
}

func (f folder) load(text string) *Config {
	f.t.Helper()
	c, err := Load(Options{File: f.write("relay.toml", text)})
	if err != nil {
		f.t.Fatal(err)
	}
	return c
}

// A world is a relay on a simulated network.
type world struct {
	*netsim.Network
	folder
	*service
	clientTLS *tls.Config
}

func newWorld(t testing.TB) *world { return &world{Network: netsim.New(1), folder: newFolder(t)} }

func (w *world) start(config string) {
	w.t.Helper()
	endpoint := w.NewHost().NewEndpoint(netsim.EndpointConfig{Ports: []uint16{443}, Loops: 2})
	clientTLS, serverTLS := netsim.TLSConfigs()
	clientTLS.CurvePreferences = []tls.CurveID{tls.X25519} // the hybrid would take most of the tests' time
	s, err := serve(endpoint, serverTLS, transport.Config{}, w.load("metrics = '127.0.0.1:0'\n"+config), slog.New(slog.DiscardHandler))
	if err != nil {
		w.t.Fatal(err)
	}
	w.service, w.clientTLS = s, clientTLS
}

func (w *world) reload(config string) {
	w.t.Helper()
	if err := w.apply(w.load(config)); err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) issue(key *token.PrivateKey, lifetime time.Duration, g token.Grant) string {
	w.t.Helper()
	g.Expires = w.Now().Add(lifetime)
	text, err := key.Issue(g)
	if err != nil {
		w.t.Fatal(err)
	}
	return text
}

// newHost returns a host whose links are each slower than the one before.
func (w *world) newHost(links int) *netsim.Host {
	all := make([]*netsim.Link, links)
	for i := range all {
		all[i] = w.NewLink(netsim.LinkConfig{Rate: 50 * netsim.Mbit, RTT: time.Duration(1+2*i) * 20 * time.Millisecond})
	}
	return w.NewHost(all...)
}

var clip = moqt.FullName{Namespace: moqt.Namespace{"live", "cam"}, Name: "video"}

// A client has a session that is ready, and serves the track clip.
type client struct {
	*momq.Client
	world   *world
	track   *moqt.Track
	group   uint64
	objects int
}

func (w *world) connect(host *netsim.Host, path string, config momq.ClientConfig) *client {
	w.t.Helper()
	return w.connectTo(host, moqt.URL{Path: path}, config)
}

func (w *world) connectTo(host *netsim.Host, u moqt.URL, config momq.ClientConfig) *client {
	w.t.Helper()
	var (
		c     = &client{world: w}
		loop  = host.NewEndpoint(netsim.EndpointConfig{}).Loops()[0]
		ready bool
		err   error
	)
	loop.Do(func() {
		c.track = moqt.NewTrack(loop, clip, moqt.TrackConfig{})
		c.Client, err = momq.Connect(loop, w.endpoint.Addrs()[0], u, w.clientTLS, &config, moqt.Handler{
			OnReady: func(*moqt.Session) { ready = true },
			Tracks:  func(moqt.FullName) *moqt.Track { return c.track },
		})
	})
	if err != nil || !w.RunUntil(func() bool { return ready }, time.Minute) {
		w.t.Fatal("no session: ", err)
	}
	return c
}

func (w *world) connectWith(token string) *client {
	w.t.Helper()
	return w.connect(w.newHost(1), "", momq.ClientConfig{Session: &moqt.Config{Token: []byte(token)}})
}

// do acts on the client's loop, and lets a second pass.
func (c *client) do(f func(*moqt.Session)) {
	c.Session().Loop().Do(func() { f(c.Session()) })
	c.world.RunFor(time.Second)
}

func (c *client) announce() {
	c.do(func(s *moqt.Session) { s.PublishNamespace(clip.Namespace, moqt.RequestHandler{}) })
}

// subscribe counts objects, and returns where the subscription's end is kept.
func (c *client) subscribe() *error {
	ended := new(error)
	c.do(func(s *moqt.Session) {
		s.Subscribe(clip, moqt.SubscribeOptions{}, moqt.TrackHandler{OnObject: func(moqt.Object) { c.objects++ }, OnEnd: func(err error) { *ended = err }})
	})
	return ended
}

// send publishes a group of one object.
func (c *client) send(size int) {
	c.do(func(*moqt.Session) {
		w := c.track.OpenSubgroup(moqt.Subgroup{Group: c.group, EndOfGroup: true})
		defer w.Close()
		if err := w.Write(moqt.Object{Payload: make([]byte, size)}); err != nil {
			c.world.t.Error(err)
		}
		c.group++
	})
}

func (w *world) scrape() string {
	response := httptest.NewRecorder()
	promhttp.HandlerFor(newRegistry(w.report), promhttp.HandlerOpts{}).ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/", nil))
	return response.Body.String()
}

// metric returns the value of a series, named with its labels.
func (w *world) metric(series string) float64 {
	w.t.Helper()
	page := w.scrape()
	_, rest, _ := strings.Cut(page, "\n"+series+" ")
	text, _, _ := strings.Cut(rest, "\n")
	value, err := strconv.ParseFloat(text, 64)
	if err != nil {
		w.t.Fatalf("no %s in\n%s", series, page)
	}
	return value
}
