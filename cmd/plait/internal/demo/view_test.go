package demo

import (
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/plait-quic/plait/bench/lab"
)

// show returns the progress of three seconds at 4 Mbit/s on one path, which has
// a short outage and a late frame in the second of them.
func show(options Options) string {
	var out strings.Builder
	options.Progress, options.Duration = &out, 3*time.Second
	v := newView(options)
	for tick := 1; tick <= 60; tick++ {
		s := lab.Status{Delivered: tick, Latency: 25 * time.Millisecond, Paths: []lab.PathStatus{
			{Name: "starlink", Bytes: int64(tick) * 25_000, RTT: 40 * time.Millisecond, Outage: tick == 23},
			{Name: "wifi", Metered: true},
		}}
		if tick == 24 {
			s.Latency = 180 * time.Millisecond
		}
		v.update(time.Duration(tick)*50*time.Millisecond, []lab.Status{s, s})
	}
	v.close()
	return out.String()
}

func TestPipedProgressIsALineASecond(t *testing.T) {
	const want = `      | MinRTT: Mbit/s, worst ms   | MoMQ: Mbit/s, worst ms
 time | starlink     wifi  latency | starlink     wifi  latency
  1 s |      4.0      0.0       25 |      4.0      0.0       25
  2 s |      4.0      0.0      180 |      4.0      0.0      180  starlink drops out
  3 s |      4.0      0.0       25 |      4.0      0.0       25

`
	if got := show(Options{Color: true}); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

// A line that wraps would leave the cursor in the wrong place for the next frame.
func TestGraphsFitTheTerminal(t *testing.T) {
	escapes := regexp.MustCompile("\r|\x1b\\[[0-9?]*[A-Za-z]")
	for _, columns := range []int{textWidth + minSlots + 1, 60, 80, 200} {
		text := escapes.ReplaceAllString(show(Options{Columns: columns, Color: true}), "")
		for line := range strings.Lines(text) {
			if utf8.RuneCountInString(line) > columns {
				t.Fatalf("%d columns: %q", columns, line)
			}
		}
		if !strings.Contains(text, "starlink ▄▄×▄▄▄·") || !strings.Contains(text, "latency  ▁▁█▁▁▁·") {
			t.Errorf("%d columns: the graphs end as\n%s", columns, text[len(text)-900:])
		}
	}
}
