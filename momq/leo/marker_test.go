package leo

import (
	"testing"
	"time"

	"github.com/plait-quic/plait/momq"
	"github.com/plait-quic/plait/scheduler"
)

var minute = time.Date(2030, time.March, 1, 9, 41, 0, 0, time.FixedZone("", 5*3600+45*60))

func TestStarlinkZones(t *testing.T) {
	var edges []time.Duration
	for at, was := time.Duration(0), false; at < time.Minute; at += time.Millisecond {
		if in := Starlink().InZone(minute.Add(at)); in != was {
			edges, was = append(edges, at), in
		}
	}
	want := []int64{11900, 12100, 26900, 27100, 41900, 42100, 56900, 57100}
	if len(edges) != len(want) {
		t.Fatalf("zones begin and end at %v", edges)
	}
	for i := range want {
		if edges[i].Milliseconds() != want[i] {
			t.Errorf("edge %d is at %v, want %d ms", i, edges[i], want[i])
		}
	}
}

func TestZoneMayStraddleAPeriod(t *testing.T) {
	s := Schedule{Period: time.Second, Offset: 7 * time.Second, Before: 10 * time.Millisecond, After: 30 * time.Millisecond}
	for _, start := range []time.Time{minute, time.Unix(0, 0)} {
		for ms, want := range map[int]bool{-11: false, -10: true, 0: true, 29: true, 30: false} {
			if got := s.InZone(start.Add(time.Duration(ms) * time.Millisecond)); got != want {
				t.Errorf("%d ms from %v: got %v", ms, start, got)
			}
		}
	}
	if (Schedule{After: time.Hour}).InZone(minute) {
		t.Error("a schedule without a period has a zone")
	}
}

func TestSatelliteLabelArmsTheMarker(t *testing.T) {
	m := Marker(Starlink())(nil)
	for _, link := range []string{"wifi", "satellite", "Satellite"} {
		m.OnPaths([]momq.Path{{}, {Labels: scheduler.Labels{"link_type": link}}})
		value, inside := m.Annotate(minute.Add(12*time.Second), nil)
		_, outside := m.Annotate(minute, nil)
		if outside || inside != (link == "satellite") || inside && value != "reconf" {
			t.Errorf("%s: inside the zone %q, %v; outside it %v", link, value, inside, outside)
		}
	}
}
