package thrifty

import (
	"testing"

	"github.com/plait-quic/plait/bench/lab"
	"github.com/plait-quic/plait/scheduler/schedtest"
)

func TestConformance(t *testing.T) { schedtest.Run(t, New) }

func TestCostsLessThanMinRTT(t *testing.T) {
	scenario, err := lab.Load("video.toml")
	if err != nil {
		t.Fatal(err)
	}
	report, err := lab.Run(t.Context(), scenario, lab.Options{Runs: 2})
	if err != nil {
		t.Fatal(err)
	}
	if minRTT, ours := report.Results[0], report.Results[1]; ours.MeteredShare > minRTT.MeteredShare/4 {
		t.Errorf("%.2f of the bytes were metered, and %.2f under MinRTT", ours.MeteredShare, minRTT.MeteredShare)
	}
}
