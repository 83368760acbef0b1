package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/plait-quic/plait/bench/lab"
)

func writeScenario(t *testing.T, rate string) string {
	t.Helper()
	name := filepath.Join(t.TempDir(), "tiny.toml")
	text := "duration = '1s'\n[[path]]\nname = 'link'\nrtt = '20ms'\nrate = '" + rate + "'\n[[flow]]\nname = 'copy'\nkind = 'bulk'\n"
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return name
}

func TestLab(t *testing.T) {
	scenario, html := writeScenario(t, "2Mbit"), filepath.Join(t.TempDir(), "report.html")
	status, stdout, stderr := plait(t, "lab", scenario, "--runs", "2", "--seed", "5", "--json", "--html", html)
	var report lab.Report
	if err := json.Unmarshal([]byte(stdout), &report); err != nil || status != exitOK {
		t.Fatalf("status %d, %v, errors %q", status, err, stderr)
	}
	if report.Scenario != "tiny" || report.Runs != 2 || report.Seed != 5 || report.Results[0].Flows[0].Delivered == 0 {
		t.Errorf("report %+v", report)
	}
	if page, err := os.ReadFile(html); err != nil || !strings.Contains(string(page), "<svg") {
		t.Errorf("the page has no plot: %v", err)
	}
	if _, stdout, _ := plait(t, "lab", scenario, "--runs", "1"); !strings.Contains(stdout, "copy (bulk)") {
		t.Errorf("table %q", stdout)
	}
}

func TestLabBadInput(t *testing.T) {
	good := writeScenario(t, "2Mbit")
	wantError(t, exitUsage, []string{"lab"}, "starlink-wifi")
	wantError(t, exitUsage, []string{"lab", "starlink"}, "starlink-wifi")
	wantError(t, exitUsage, []string{"lab", "missing.toml"}, "missing.toml")
	wantError(t, exitUsage, []string{"lab", writeScenario(t, "2 furlongs")}, "tiny.toml:5", "rate")
	wantError(t, exitUsage, []string{"lab", "failover", "--config", "minrt"}, `"minrtt"`)
	wantError(t, exitUsage, []string{"lab", good, "--runs", "0"}, "--runs")
	wantError(t, exitUsage, []string{"lab", good, "--html", good}, "the scenario itself")
	wantError(t, exitUsage, []string{"lab", good, "--html", filepath.Join(t.TempDir(), "missing", "r.html")}, "--html")
}
