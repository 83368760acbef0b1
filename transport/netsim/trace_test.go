package netsim_test

import (
	"errors"
	"testing"
	"time"

	"github.com/plait-quic/plait/transport/netsim"
)

func TestRateTrace(t *testing.T) {
	trace, err := netsim.ParseRateTrace("2\r\n2\r\n\r\n5\r\n10\r\n")
	if err != nil {
		t.Fatal(err)
	}
	wantNear(t, "the mean", float64(trace.Mean()/netsim.Mbit), 4.8, 1e-9)

	r := rigOn(netsim.NewAt(1, netsim.Epoch(), 10*ms), netsim.LinkConfig{RateTrace: trace})
	r.down(1, 1500, 10*ms) // before the start, the trace loops too
	r.down(7, 1000, 0)     // packets share and span chances
	r.RunFor(33 * ms)
	r.down(2, 1500, 0) // unused chances are gone
	wantTimes(t, r, -10*ms, 0, 2*ms, 2*ms, 2*ms, 5*ms, 5*ms, 10*ms, 35*ms, 40*ms)
}

func TestDelayTrace(t *testing.T) {
	trace, err := netsim.ParseDelayTrace("5\n30\n1.5")
	if err != nil {
		t.Fatal(err)
	}
	r := newRig(1, netsim.LinkConfig{DelayTrace: trace})
	r.up(6, 100, 10*ms)
	wantTimes(t, r, 5*ms, 40*ms, 40*ms, 40*ms, 70*ms, 70*ms)
}

func TestBadTraces(t *testing.T) {
	for text, line := range map[string]int{"": 0, "0\n0": 0, "1\nx": 2, "1\n\n-2": 3, "5\n4": 2, "NaN": 1, "1e30": 1} {
		var bad *netsim.TraceError
		if _, err := netsim.ParseRateTrace(text); !errors.As(err, &bad) || bad.Line != line {
			t.Errorf("%q: got %v, want an error at line %d", text, err, line)
		}
	}
}

func FuzzTraces(f *testing.F) {
	f.Add("1\n1\n7.5\n")
	f.Add("0\n2592000000")
	f.Fuzz(func(t *testing.T, text string) {
		var config netsim.LinkConfig
		config.RateTrace, _ = netsim.ParseRateTrace(text)
		config.DelayTrace, _ = netsim.ParseDelayTrace(text)
		r := newRig(1, config)
		r.down(2, 1500, 0)
		if !r.RunUntil(func() bool { return len(r.got) == 2 }, 100*24*time.Hour) {
			t.Error("the link delivers nothing")
		}
	})
}
