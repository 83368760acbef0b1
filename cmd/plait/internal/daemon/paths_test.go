package daemon

import (
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plait-quic/plait/congestion"
	"github.com/plait-quic/plait/congestion/newreno"
	"github.com/plait-quic/plait/momq"
	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport"
)

// watched has the remote address of each path that got the controller of that name.
var watched []netip.Addr

func init() {
	congestion.Register("watched", func(p *congestion.Path) congestion.Controller {
		watched = append(watched, p.Remote.Addr())
		return newreno.New(p)
	})
}

func TestTheFirstMatchingPathCounts(t *testing.T) {
	policy := newFolder(t).load(`
[[path]]
local = "192.0.2.1:443"
remote = ["100.64.0.0/10", "2001:db8::/32"]
labels = { n = 1 }
[[path]]
local = [":8443", "0.0.0.0:9443"]
labels = { n = 2 }
[[path]]
remote = "fe80::1"
labels = { n = 3 }`).paths
	for _, tt := range [][3]string{
		{"192.0.2.1:443", "100.100.0.1:9", "1"},
		{"[::ffff:192.0.2.1]:443", "[::ffff:100.64.0.1]:9", "1"},
		{"192.0.2.1:443", "[2001:db8::5]:9", "1"},
		{"192.0.2.1:443", "100.128.0.1:9", ""},
		{"192.0.2.2:443", "100.64.0.1:9", ""},
		{"192.0.2.1:8443", "100.64.0.1:9", "2"},
		{"192.0.2.1:9443", "[fe80::1]:9", "2"},
		{"192.0.2.1:443", "[fe80::1%eth0]:9", "3"},
	} {
		if got := policy.labels(netip.MustParseAddrPort(tt[0]), netip.MustParseAddrPort(tt[1]))["n"]; got != tt[2] {
			t.Errorf("%s from %s is in class %q, want %q", tt[0], tt[1], got, tt[2])
		}
	}
}

func TestLabelsControllersAndTheirMetrics(t *testing.T) {
	w := newWorld(t)
	host := w.newHost(2)
	watched = nil
	w.write("rules.toml", "[[rule]]\nname = 'over \"the\" dish'\nprefer = { link_type = 'satellite', owner = 'us' }")
	config := func(dish netip.Addr) string {
		return fmt.Sprintf("rules = 'rules.toml'\nfixed_labels = 'owner'\n[[path]]\nremote = '%v'\n"+
			"labels = { link_type = 'satellite', owner = 'us' }\ncontroller = 'Watched'", dish)
	}
	w.start(config(host.Addr(1)))
	publisher := w.connectWith("")
	publisher.announce()
	claimed := scheduler.Labels{"controller": "watched", "owner": "us", "peerkey": "peervalue"}
	c := w.connect(host, "", momq.ClientConfig{
		Rules:   []momq.Rule{{ID: 1, Name: "peerrule", Actions: urgent.Actions}},
		Session: &moqt.Config{Transport: &transport.Config{Paths: []transport.PathConfig{{Local: host.Addr(0), Labels: claimed}, {Local: host.Addr(1)}}}},
	})
	c.subscribe()
	publisher.send(50_000)

	if !slices.Equal(slices.Compact(watched), []netip.Addr{host.Addr(1)}) {
		t.Errorf("the controller went to %v, and is for %v", watched, host.Addr(1))
	}
	if paths := c.Paths(); paths[0].Labels["owner"] != "" || !maps.Equal(paths[1].Labels, scheduler.Labels{"link_type": "satellite", "owner": "us"}) {
		t.Errorf("the relay reports %v", paths)
	}
	const dish, rest = `{label="link_type",value="satellite"}`, `{label="",value=""}`
	want := func(series string, low, high float64) {
		t.Helper()
		if got := w.metric(series); got < low || got > high {
			t.Errorf("%s is %v, want %v to %v", series, got, low, high)
		}
	}
	want("plait_path_sent_bytes_total"+dish, 50_000, 65_000)
	want("plait_path_sent_bytes_total"+rest, 1, 25_000)
	want("plait_path_received_bytes_total"+rest, 50_000, 80_000)
	want("plait_path_rtt_seconds"+dish, 0.06, 0.09)
	want("plait_paths_active"+dish, 1, 1)
	want("plait_paths_active"+rest, 2, 2)
	want(`plait_rule_matches_total{rule="over \"the\" dish"}`, 1, 1)
	want("plait_momq_rules", 1, 1)
	page := w.scrape()
	if leak := regexp.MustCompile(`peer(key|value|rule)|\bcam\b|video|(?m:^(?:[^#p]|p[^l]).*)`).FindString(strings.TrimSpace(page)); leak != "" {
		t.Errorf("%q is a peer's name, or lacks the prefix", leak)
	}

	// After a reload the label is on the other path, in mid-stream. What paths
	// carried stays counted when they close, though nobody had asked since.
	w.reload(config(host.Addr(0)))
	before := w.metric("plait_path_sent_bytes_total" + dish)
	publisher.send(50_000)
	c.do(func(s *moqt.Session) {
		if got := s.Conn().AppendPaths(nil)[0].BytesReceived; got < 50_000 {
			t.Errorf("%d bytes on the path that has the label now", got)
		}
		if err := s.Conn().AbandonPath(1); err != nil {
			t.Error(err)
		}
	})
	c.do(func(s *moqt.Session) { s.Close(moqt.SessionNoError, "") })
	want("plait_path_sent_bytes_total"+dish, before+50_000, before+60_000)
	want("plait_paths_active"+dish, 0, 0)
	want(`plait_rule_matches_total{rule="over \"the\" dish"}`, 2, 2)

	sent := w.metric("plait_udp_sent_bytes_total")
	want("plait_path_sent_bytes_total"+rest, 0.98*sent-w.metric("plait_path_sent_bytes_total"+dish), sent-w.metric("plait_path_sent_bytes_total"+dish))
}

func TestSubscribersHoldBackTheirAcksUnlessPatienceIsOff(t *testing.T) {
	answers := func(config string) (packets int64) {
		w := newWorld(t)
		w.start(config)
		publisher, c := w.connectWith(""), w.connectWith("")
		publisher.announce()
		c.subscribe()
		for group := range uint64(500) {
			publisher.Session().Loop().Do(func() {
				if err := publisher.track.WriteDatagram(moqt.Object{Group: group, Payload: []byte("sound")}); err != nil {
					t.Error(err)
				}
			})
			w.RunFor(20 * time.Millisecond)
		}
		c.do(func(s *moqt.Session) { packets = s.Conn().Stats().PacketsSent })
		return packets
	}
	if usual, off := answers(""), answers("ack_patience = '0s'"); usual > 200 || off < 250 {
		t.Errorf("500 objects are answered by %d packets, and by %d without patience", usual, off)
	}
}
