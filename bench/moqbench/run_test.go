package moqbench

import (
	"context"
	"crypto/tls"
	"errors"
	"math"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/moqt/relay"
	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/netsim"
)

// A rig has a relay, and a load generator with two loops behind one link.
type rig struct {
	*netsim.Network
	t         *testing.T
	link      *netsim.Link
	loops     []*transport.Loop
	server    *transport.Endpoint
	serverTLS *tls.Config
	config    Config

	ended  bool
	report *Report
	err    error
}

const rtt = 20 * time.Millisecond

// newRig shortens the profile to 1 s of START and 2 s of DATA, in groups of a second.
func newRig(t *testing.T, profile string, config Config) *rig {
	t.Helper()
	r := &rig{Network: netsim.New(1), t: t, config: config}
	r.link = r.NewLink(netsim.LinkConfig{Rate: 1000 * netsim.Mbit, RTT: rtt})
	r.loops = r.NewHost(r.link).NewEndpoint(netsim.EndpointConfig{Loops: 2}).Loops()
	r.server = r.NewHost().NewEndpoint(netsim.EndpointConfig{Ports: []uint16{443}})
	r.config.URL = moqt.URL{Host: "relay.test", Port: 443}
	r.config.TLS, r.serverTLS = netsim.TLSConfigs()
	r.config.TLS.CurvePreferences = []tls.CurveID{tls.X25519}
	r.config.Profile = load(t, profile)
	for i := range r.config.Profile.Tracks {
		track := &r.config.Profile.Tracks[i]
		track.StartDelay, track.Duration, track.ObjectsPerGroup = time.Second, 2*time.Second, min(track.ObjectsPerGroup, 30)
	}
	return r
}

func (r *rig) relay(config *relay.Config) *rig {
	r.t.Helper()
	if _, err := relay.New(r.server, r.serverTLS, config); err != nil {
		r.t.Fatal(err)
	}
	return r
}

func (r *rig) start() *run {
	r.t.Helper()
	if err := r.config.Check(); err != nil {
		r.t.Fatal(err)
	}
	return start(r.loops, r.server.Addrs()[0], r.config, new(meter), func(report *Report, err error) {
		if r.ended {
			r.t.Error("the run ended twice")
		}
		r.ended, r.report, r.err = true, report, err
	})
}

func (r *rig) wait() error {
	r.t.Helper()
	if !r.RunUntil(func() bool { return r.ended }, time.Minute) {
		r.t.Fatal("the run did not end")
	}
	return r.err
}

func (r *rig) finish() *Report {
	r.t.Helper()
	if err := r.wait(); err != nil {
		r.t.Fatal(err)
	}
	return r.report
}

func (r *rig) run() *Report {
	r.t.Helper()
	r.start()
	return r.finish()
}

func wantNear[T int | int64 | float64](t *testing.T, what string, got T, want, tolerance float64) {
	t.Helper()
	if math.Abs(float64(got)-want) > tolerance {
		t.Errorf("%s is %v, want %v ± %v", what, got, want, tolerance)
	}
}

func TestFanOut(t *testing.T) {
	const n = 20 // more than a window
	var progress []*Report
	r := newRig(t, "audio-video", Config{Subscribers: n, Loops: 2, Progress: func(r *Report) { progress = append(progress, r) }}).relay(nil)
	r.start()
	r.RunFor(2 * time.Second)
	wantNear(t, "the relay's connections", r.server.Stats().Connections, n+1, 0)
	report := r.finish()
	if !report.Lossless() || report.Subscribers != n || report.Seconds > 3.1 {
		t.Errorf("got %+v", report)
	}

	audio, video := report.Tracks[0], report.Tracks[1]
	wantNear(t, "audio sent", audio.ObjectsSent, 100, 0)
	wantNear(t, "audio received", audio.ObjectsReceived, 100*n, 0)
	wantNear(t, "audio groups", audio.GroupsReceived, 100*n, 0)
	wantNear(t, "total duration", audio.TotalDuration, 1980, 0)
	wantNear(t, "actual duration", audio.ActualDuration, 1980, 5)
	wantNear(t, "average delta", audio.AverageDelta, 20, 0.1)
	wantNear(t, "average latency", audio.AverageLatency, milliseconds(rtt), 2)
	wantNear(t, "publisher variance", audio.AveragePublisherVariance, 0, 0)
	wantNear(t, "expected rate", audio.ExpectedBitsPerSecond, 48000, 0)
	wantNear(t, "average rate", audio.AverageBitsPerSecond, 48000, 200)
	wantNear(t, "video sent", video.ObjectsSent, 61, 0)
	wantNear(t, "video received", video.ObjectsReceived, 61*n, 0)
	wantNear(t, "video groups sent", video.GroupsSent, 3, 0)
	wantNear(t, "video groups received", video.GroupsReceived, 3*n, 0)
	wantNear(t, "video's expected rate", video.ExpectedBitsPerSecond, 8*(21333+29*2666)/(30*0.03333), 1)

	if len(progress) < 2 {
		t.Fatalf("progress came %d times", len(progress))
	}
	wantNear(t, "audio received in the first second", progress[1].Tracks[0].ObjectsReceived, 49*n, n)
	wantNear(t, "the running delta", progress[1].Tracks[0].ReceiveDelta, 20, 1)
	r.RunFor(time.Second)
	wantNear(t, "connections left", r.server.Stats().Connections, 0, 0)
}

func TestMembersHearTheOthersOfTheirMeeting(t *testing.T) {
	report := newRig(t, "meeting", Config{Meetings: 2, Size: 3}).relay(nil).run()
	audio := report.Tracks[0]
	if !report.Lossless() || report.Subscribers != 6 || audio.Subscriptions != 12 || audio.ObjectsSent != 600 || audio.ObjectsReceived != 1200 {
		t.Errorf("got %+v", report)
	}
	wantNear(t, "average latency", audio.AverageLatency, milliseconds(rtt), 2)
}

func TestClientsOnLoopbackHaveTheirOwnAddresses(t *testing.T) {
	r, seen := &run{addr: netip.MustParseAddrPort("127.0.0.1:4443")}, map[netip.Addr]bool{}
	if !hasSpareAddresses(r.addr) {
		t.Skip("this system has one loopback address")
	}
	for number := range maxClients + 1 {
		c := client{shard: &shard{run: r}, number: number}
		local := c.sessionConfig().Transport.Paths[0].Local
		if seen[local] || !local.IsLoopback() {
			t.Fatalf("client %d has %v", number, local)
		}
		seen[local] = true
	}
}

func TestLossShowsInDatagramsAndAsDelayInStreams(t *testing.T) {
	r := newRig(t, "audio-video", Config{Subscribers: 4}).relay(nil)
	r.After(1500*time.Millisecond, func() { r.link.SetLoss(1) })
	r.After(1700*time.Millisecond, func() { r.link.SetLoss(0) })
	report := r.run()
	audio, video := report.Tracks[0], report.Tracks[1]
	if report.Lossless() || report.FailedSubscribers != 0 || video.LostObjects != 0 || audio.ObjectsReceived+audio.LostObjects != 400 {
		t.Errorf("got %+v", report)
	}
	if audio.LostObjects < 4 || audio.MaxDelta < 200 || video.MaxLatency < 200 || video.AverageReceiveVariance < 5 {
		t.Errorf("an outage of 200 ms hardly shows: %+v", report.Tracks)
	}
}

func TestSubscribersThatTheRelayTurnsAwayFail(t *testing.T) {
	report := newRig(t, "audio", Config{Subscribers: 5}).relay(&relay.Config{MaxSessions: 4}).run()
	if audio := report.Tracks[0]; report.FailedSubscribers != 2 || audio.ObjectsReceived != 300 || audio.LostObjects != 200 {
		t.Errorf("got %+v", report)
	}
}

func TestARelayThatFallsSilentFailsEveryone(t *testing.T) {
	r := newRig(t, "audio", Config{Subscribers: 3}).relay(nil)
	r.After(2*time.Second, func() { r.link.SetLoss(1) })
	report := r.run()
	want := Failure{"Audio: no COMPLETION came", 3}
	if len(report.Failures) != 1 || report.Failures[0] != want || report.FailedSubscribers != 3 || report.Tracks[0].LostObjects < 150 {
		t.Errorf("got %+v", report)
	}
}

func TestARelayThatRoutesNothingFailsEveryone(t *testing.T) {
	r := newRig(t, "audio", Config{Subscribers: 3})
	err := moqt.Serve(r.server, r.serverTLS, nil, func(*moqt.Session) moqt.Handler {
		return moqt.Handler{OnPublishNamespace: (*moqt.Announcement).Accept}
	})
	if report := r.run(); err != nil || report.FailedSubscribers != 3 || report.Lossless() {
		t.Errorf("got %+v, %v", report, err)
	}
}

func TestNothingToMeasureIsAnError(t *testing.T) {
	r := newRig(t, "audio", Config{Subscribers: 1000})
	r.link.SetLoss(1)
	r.start()
	if err := r.wait(); !errors.As(err, new(*ConnectError)) || !errors.Is(err, transport.ErrHandshakeTimeout) {
		t.Errorf("an unreachable relay: %v", err)
	}

	r = newRig(t, "audio", Config{Subscribers: 1000})
	if err := moqt.Serve(r.server, r.serverTLS, nil, func(*moqt.Session) moqt.Handler { return moqt.Handler{} }); err != nil {
		t.Fatal(err)
	}
	r.start()
	if err := r.wait(); !errors.As(err, new(*moqt.RequestError)) {
		t.Errorf("a refused namespace: %v", err)
	}

	r = newRig(t, "audio", Config{Subscribers: 1}).relay(nil)
	r.config.Profile.Tracks[0].FirstObjectSize = 1400
	r.link.Update(func(c *netsim.LinkConfig) { c.MTU = 1280 })
	r.start()
	if err := r.wait(); err == nil || !strings.Contains(err.Error(), "do not fit") {
		t.Errorf("datagrams beyond the MTU: %v", err)
	}
}

func TestAnInterruptCompletesTheTracksEarly(t *testing.T) {
	r := newRig(t, "audio-video", Config{Subscribers: 2}).relay(nil)
	r.After(1700*time.Millisecond, r.start().interrupt)
	report := r.finish()
	if sent := report.Tracks[0].ObjectsSent; !report.Interrupted || !report.Lossless() || sent == 0 || sent > 35 {
		t.Errorf("got %+v", report)
	}

	r = newRig(t, "audio", Config{Subscribers: 2}).relay(nil)
	r.After(rtt, r.start().interrupt)
	if err := r.wait(); !errors.Is(err, context.Canceled) {
		t.Errorf("while connecting: %v", err)
	}
}
