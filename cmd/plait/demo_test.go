package main

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/plait-quic/plait/bench/lab"
)

func TestDemo(t *testing.T) {
	status, stdout, stderr := plait(t, "demo", "--duration", "3s", "--json")
	var report lab.Report
	if err := json.Unmarshal([]byte(stdout), &report); err != nil || status != exitOK || len(report.Results) != 2 {
		t.Fatalf("status %d, %v, output %q, errors %q", status, err, stdout, stderr)
	}
	for i, config := range []string{"minrtt", "momq"} {
		if r := report.Results[i]; r.Config != config || r.Flows[0].Sent != 50 || r.Flows[0].Delivered != 50 {
			t.Errorf("result %d: %+v", i, r)
		}
	}
	if !strings.Contains(stderr, "  3 s |") || strings.Contains(stderr, "\x1b") {
		t.Errorf("progress %q", stderr)
	}
}

func TestDemoBadInput(t *testing.T) {
	wantError(t, exitUsage, []string{"demo", "--duration", "2s"}, "--duration")
	wantError(t, exitUsage, []string{"demo", "missing.mp4"}, "missing.mp4")
	wantError(t, exitUsage, []string{"demo", "demo.go"}, "demo.go")
}
