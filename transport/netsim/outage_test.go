package netsim_test

import (
	"slices"
	"testing"
	"time"

	"github.com/plait-quic/plait/transport/netsim"
)

func TestOutagesDropOrHold(t *testing.T) {
	for hold, want := range map[bool][]time.Duration{
		false: {ms, 31 * ms},
		true:  {ms, 25 * ms, 26 * ms, 31 * ms},
	} {
		r := newRig(1, netsim.LinkConfig{Rate: 12 * netsim.Mbit, Outages: []netsim.Outage{{Offset: 5 * ms, Length: netsim.Exactly(20 * ms), Hold: hold}}})
		r.up(4, 1500, 10*ms)
		wantTimes(t, r, want...)
	}
}

func TestPeriodicOutagesFollowTheClock(t *testing.T) {
	n := netsim.NewAt(1, netsim.Epoch().Add(20*time.Second), time.Second)
	spans := n.NewLink(netsim.LinkConfig{Outages: []netsim.Outage{{
		Every: 15 * time.Second, Offset: 12 * time.Second, StartJitter: 50 * ms,
		Length: netsim.Distribution{{P: 0, Value: 20 * ms}, {P: 0.5, Value: 60 * ms}, {P: 1, Value: 200 * ms}},
	}}}).Outages(15_000 * time.Second)
	var shifts, lengths []time.Duration
	for i, s := range spans {
		shifts = append(shifts, s.Start-time.Duration(7+15*i)*time.Second)
		lengths = append(lengths, s.End-s.Start)
	}
	slices.Sort(lengths)
	wantNear(t, "the earliest start", -slices.Min(shifts).Seconds(), 0.05, 0.02)
	wantNear(t, "the latest start", slices.Max(shifts).Seconds(), 0.05, 0.02)
	wantNear(t, "the first quartile", lengths[250].Seconds(), 0.04, 0.1)
	wantNear(t, "the third quartile", lengths[750].Seconds(), 0.13, 0.1)
}

// Whatever other links exist and whatever is sent, a link of one name meets the
// outages that it reports.
func TestOutagesDependOnlyOnSeedAndName(t *testing.T) {
	config := netsim.LinkConfig{Name: "wifi", Jitter: ms, Outages: []netsim.Outage{{MeanGap: 90 * ms, Length: netsim.Exactly(10 * ms)}}}
	spans := netsim.New(1).NewLink(config).Outages(50 * time.Second)
	wantNear(t, "the number of outages", float64(len(spans)), 500, 0.12)

	n := netsim.New(1)
	n.NewLink(netsim.LinkConfig{Name: "other", Outages: config.Outages})
	r := rigOn(n, config)
	r.down(10_000, 100, 5*ms)
	var want []uint32
	for i := range uint32(10_000) {
		at := time.Duration(i) * 5 * ms
		if !slices.ContainsFunc(spans, func(s netsim.Span) bool { return s.Start <= at && at < s.End }) {
			want = append(want, i)
		}
	}
	if got := r.numbers(); !slices.Equal(got, want) {
		t.Errorf("%d datagrams arrived, and %d were sent outside the outages", len(got), len(want))
	}
}
