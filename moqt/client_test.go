package moqt_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/moqt/internal/moqttest"
	"github.com/plait-quic/plait/moqt/relay"
	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/netsim"
)

// loopbackRelay starts a relay whose loops really run at once, for the race detector.
func loopbackRelay(t *testing.T) (url string, dial func(*moqt.Config) *moqt.Client) {
	clientTLS, serverTLS := netsim.TLSConfigs()
	endpoint, err := transport.NewEndpoint(transport.EndpointConfig{Addrs: []string{"127.0.0.1:0"}, Loops: 3})
	must(t, err)
	t.Cleanup(func() { endpoint.Close() })
	_, err = relay.New(endpoint, serverTLS, nil)
	must(t, err)
	url = "moqt://" + endpoint.Addrs()[0].String()
	return url, func(config *moqt.Config) *moqt.Client {
		c, err := moqt.Dial(t.Context(), url, clientTLS, config)
		must(t, err)
		t.Cleanup(func() { c.Close() })
		return c
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// readAll returns how many objects came before the end.
func readAll(t *testing.T, r *moqt.Reader) (n int, err error) {
	for ; ; n++ {
		o, err := r.Read(t.Context())
		if err != nil {
			return n, err
		}
		if !bytes.Equal(o.Payload, moqttest.Object(o.Group, o.ID, o.Size).Payload) {
			t.Errorf("object %v is not what was published", o.Location())
		}
	}
}

func TestClients(t *testing.T) {
	const groups, objects, size = 10, 10, 20_000
	ctx := t.Context()
	_, dial := loopbackRelay(t)
	// The track is ten times what these may have outstanding.
	tight := &moqt.Config{MaxBacklog: groups * objects * size / 10}
	publisher := dial(tight)
	w := publisher.NewWriter(video, moqt.TrackConfig{})
	must(t, publisher.PublishNamespace(ctx, video.Namespace))

	var readers sync.WaitGroup
	for range 4 {
		r, err := dial(nil).Subscribe(ctx, video, moqt.SubscribeOptions{})
		must(t, err)
		readers.Go(func() {
			if n, err := readAll(t, r); n != groups*objects || !errors.Is(err, io.EOF) {
				t.Errorf("read %d objects, then %v", n, err)
			}
		})
	}
	idler := dial(tight)
	idle, err := idler.Subscribe(ctx, video, moqt.SubscribeOptions{})
	must(t, err)
	must(t, w.WaitForSubscriber(ctx))
	for _, at := range moqttest.Grid(0, groups-1, objects) {
		o := moqttest.Object(at.Group, at.Object, size)
		o.Subgroup = o.ID % 3
		must(t, w.Write(ctx, o))
	}
	must(t, w.Close(ctx))
	readers.Wait()

	// A fetch waits for its reader, where a subscription cannot.
	fetch, err := idler.Fetch(ctx, video, moqt.FetchOptions{End: moqt.Location{Group: groups}})
	must(t, err)
	if n, err := readAll(t, fetch); n != groups*objects || !errors.Is(err, io.EOF) {
		t.Errorf("fetched %d objects, then %v", n, err)
	}
	_, err = readAll(t, idle)
	moqttest.EndedWith(t, err, moqt.DoneTooFarBehind)
}

func TestClientErrors(t *testing.T) {
	url, dial := loopbackRelay(t)
	if _, err := moqt.Dial(t.Context(), url, &tls.Config{MinVersion: tls.VersionTLS13}, nil); err == nil || !strings.Contains(err.Error(), "certificate") {
		t.Errorf("an untrusted certificate gives %v", err)
	}
	c := dial(nil)
	_, err := c.Subscribe(t.Context(), video, moqt.SubscribeOptions{})
	moqttest.Refused(t, err, moqt.CodeDoesNotExist)

	canceled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := c.Subscribe(canceled, video, moqt.SubscribeOptions{Wait: time.Hour}); !errors.Is(err, context.Canceled) {
		t.Errorf("a canceled wait gives %v", err)
	}

	w := c.NewWriter(video, moqt.TrackConfig{})
	must(t, c.PublishNamespace(t.Context(), video.Namespace))
	r, err := c.Subscribe(t.Context(), video, moqt.SubscribeOptions{})
	must(t, err)
	must(t, c.Close())
	<-c.Done()
	_, readErr := r.Read(t.Context())
	_, subscribeErr := c.Subscribe(t.Context(), audio, moqt.SubscribeOptions{})
	for _, err := range []error{readErr, subscribeErr, w.Write(t.Context(), moqt.Object{}), w.Close(t.Context())} {
		if !errors.Is(err, moqt.ErrClosed) {
			t.Errorf("a closed client gives %v", err)
		}
	}
}
