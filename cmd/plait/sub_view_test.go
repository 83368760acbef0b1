package main

import (
	"net/netip"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport"
)

func TestSubView(t *testing.T) {
	paths := []transport.PathInfo{
		{Local: netip.MustParseAddrPort("127.0.0.2:1"), State: transport.PathActive, RTT: 40 * time.Millisecond, Labels: scheduler.Labels{"cost": "free"}},
		{Local: netip.MustParseAddrPort("127.0.0.3:1"), State: transport.PathDegraded, Labels: scheduler.Labels{"a": "\x1b[2J"}},
	}
	var v subView
	lost := []pathReport{{Local: "127.0.0.3", Labels: paths[1].Labels, Bytes: 125_000}} // in an earlier session
	for range 3 {
		paths[0].BytesReceived += 125_000
		v.sample(addReports(lost, pathReports(paths)), paths)
	}
	const want = `live/cam: �]0;video  9 frames, 1 skips
  127.0.0.3 █  ·········   0.00 Mbit/s  25%     0.1 MB  degraded   a= [2J
  127.0.0.2 ███·········   2.00 Mbit/s  75%     0.4 MB  RTT  40 ms cost=free`
	if got := strings.Join(v.lines("live/cam: \x1b]0;video", subReport{Objects: 9, Skips: 1}, 78), "\n"); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
	for columns := 60; columns < 120; columns++ {
		for _, line := range v.lines(strings.Repeat("x", 200), subReport{}, columns) {
			if utf8.RuneCountInString(line) >= columns {
				t.Fatalf("%d columns: %q", columns, line)
			}
		}
	}
}
