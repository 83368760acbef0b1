package media_test

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"github.com/plait-quic/plait/internal/mediatest"
	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/moqt/media"
	"github.com/plait-quic/plait/moqt/relay"
	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/netsim"
)

// A chain is two relays. Publishers use the world's, and subscribers the leaf.
type chain struct {
	*world
	leaf *world

	link     *netsim.Link
	host     *netsim.Host
	endpoint *transport.Endpoint
}

func newChain(t *testing.T) *chain {
	client, server := netsim.TLSConfigs()
	c := &chain{world: &world{Network: netsim.New(1), t: t, tls: client}}
	c.link = c.NewLink(clean)
	c.host = c.NewHost(c.link)
	c.startRoot()
	endpoint := c.NewHost().NewEndpoint(netsim.EndpointConfig{Ports: []uint16{4443}})
	must(relay.New(endpoint, server, &relay.Config{Upstreams: []relay.Upstream{{URL: moqt.URL{Host: c.relay.Addr().String(), Port: 4443}, TLS: client}}}))
	c.leaf = &world{Network: c.Network, t: t, tls: client, relay: endpoint.Addrs()[0]}
	return c
}

func (c *chain) startRoot() {
	_, server := netsim.TLSConfigs()
	c.link.SetLoss(0)
	c.endpoint = c.host.NewEndpoint(netsim.EndpointConfig{Ports: []uint16{4443}})
	must(relay.New(c.endpoint, server, nil))
	c.relay = c.endpoint.Addrs()[0]
}

// resumesWithin fails the test unless a frame comes so soon.
func (c *chain) resumesWithin(sub *subscriber, limit time.Duration) {
	c.t.Helper()
	had, start := len(sub.frames), c.Now()
	if !c.RunUntil(func() bool { return len(sub.frames) > had }, limit) {
		c.t.Fatalf("no frame within %v; done %d times, with %v", limit, sub.done, sub.err)
	}
	c.t.Logf("resumed after %v", c.Now().Sub(start))
}

// wantPlayable checks that each track's times ascend, and returns how many frames the first has.
func wantPlayable(t *testing.T, output []byte, sub *subscriber) int {
	t.Helper()
	tracks, _ := samples(output)
	for _, frames := range tracks {
		for i := 1; i < len(frames); i++ {
			if frames[i].Ticks <= frames[i-1].Ticks {
				t.Fatalf("frame %d is at %d, after %d", i, frames[i].Ticks, frames[i-1].Ticks)
			}
		}
	}
	if len(tracks) == 1 && len(slices.Compact(slices.Clone(sub.skips))) != len(sub.skips) {
		t.Errorf("a gap is reported twice: %v", sub.skips)
	}
	video := sub.track("video")
	for i, f := range video[1:] {
		if before := video[i]; f.ID != 0 && (f.Group != before.Group || f.ID != before.ID+1) || f.ID == 0 && f.Group <= before.Group {
			t.Fatalf("%+v follows %+v", f, before)
		}
	}
	if len(video) != len(tracks[0]) {
		t.Errorf("%d of %d frames are written", len(tracks[0]), len(video))
	}
	return len(video)
}

func TestSubscriberOutlastsItsPublisher(t *testing.T) {
	// The publisher is back before the relay misses it, while it lingers, or after it has given up.
	for _, downtime := range []time.Duration{time.Second, 35 * time.Second, time.Minute} {
		for _, file := range [][]byte{ivfFile, mp4File} {
			c := newChain(t)
			pub, sub := c.play(file, layers), c.leaf.subscribe(clean)
			c.RunUntil(func() bool { return len(sub.track("video")) >= 30 }, time.Minute)
			pub.links[0].SetLoss(1)
			c.RunFor(downtime)
			before := len(sub.track("video"))
			again := c.play(file, layers)
			c.resumesWithin(sub, time.Second)
			if n := wantPlayable(t, c.written(sub, ""), sub); n != before+clip.Frames || len(sub.skips) == 0 {
				t.Errorf("down for %v: %d frames follow the first %d, with skips at %v", downtime, n-before, before, sub.skips)
			}
			c.await(&again.peer, "")
		}
	}
}

func TestBroadcastOutlastsItsRelay(t *testing.T) {
	long := mediatest.Clip{Frames: 300, GOP: 12, Size: 200}
	for _, downtime := range []time.Duration{time.Second, 25 * time.Second} {
		c := newChain(t)
		pub := c.publish(must(media.Load("clip", long.MP4(mediatest.Layout{Frames: 1}))), media.PublisherConfig{Reconnect: true}, clean)
		sub := c.leaf.subscribe(clean)
		c.RunUntil(func() bool { return len(sub.track("video")) >= 30 }, time.Minute)
		c.link.SetLoss(1)
		must(0, c.endpoint.Close())
		c.RunFor(time.Second)
		pub.loop.Do(func() { pub.session.Close(moqt.SessionNoError, "") }) // as its idle timeout would
		c.RunFor(downtime)
		c.startRoot()
		pub.loop.Do(func() {
			pub.session = must(moqt.Connect(pub.loop, c.relay, moqt.URL{}, c.tls, nil, moqt.Handler{Tracks: pub.Track, OnReady: pub.Announce}))
		})
		c.resumesWithin(sub, 6*time.Second)
		// The recording has waited, so only its last second before that is lost.
		n := wantPlayable(t, c.written(sub, ""), sub)
		if c.await(&pub.peer, ""); n < long.Frames-25-long.GOP || !slices.Contains(sub.frames, pub.frames[len(pub.frames)-1]) {
			t.Errorf("down for %v: %d of %d frames", downtime, n, long.Frames)
		}
	}
}

func TestOutputCannotChangeItsCodec(t *testing.T) {
	c := newChain(t)
	pub, sub := c.play(ivfFile, nil), c.leaf.subscribe(clean)
	c.RunUntil(func() bool { return len(sub.frames) >= 30 }, time.Minute)
	pub.links[0].SetLoss(1)
	c.play(clip.IVF("VP80"), nil)
	if output := c.written(sub, "other tracks or codecs"); !bytes.HasPrefix(ivfFile, output) || len(sub.frames) > 32 {
		t.Errorf("the %d frames written are not the start of the first file", len(sub.frames))
	}
}

func TestSubscriberThatFellBehindJoinsAgain(t *testing.T) {
	w := newWorld(t, 1)
	_, server := netsim.TLSConfigs()
	endpoint := w.NewHost().NewEndpoint(netsim.EndpointConfig{Ports: []uint16{4443}})
	must(relay.New(endpoint, server, &relay.Config{Session: &moqt.Config{MaxBacklog: 30_000}}))
	w.relay = endpoint.Addrs()[0]
	pub, sub := w.play(mp4File, nil), w.subscribe(clean)
	w.RunUntil(func() bool { return len(sub.track("video")) >= 5 }, time.Minute)
	sub.links[0].SetLoss(1)
	w.RunFor(time.Second)
	sub.links[0].SetLoss(0)
	if n := wantPlayable(t, w.written(sub, ""), sub); n == clip.Frames || len(sub.skips) == 0 || !slices.Contains(sub.frames, pub.track("video")[clip.Frames-1]) {
		t.Errorf("%d frames, with skips at %v", n, sub.skips)
	}
}
