package lab_test

import (
	"testing"

	"github.com/plait-quic/plait/bench/lab"
)

func runBuiltIn(t *testing.T, name string, configs ...string) []lab.Result {
	t.Helper()
	s, err := lab.Load(name)
	if err != nil {
		t.Fatal(err)
	}
	return run(t, s, lab.Options{Runs: 2, Seed: 1, Configs: configs}).Results
}

func TestClassesCarryCommandsThroughAHandover(t *testing.T) {
	results := runBuiltIn(t, "handover", "classes", "no-classes")
	wantAll(t, results[0], 0, 600)
	within(t, "the worst latency", results[0].Flows[0].Worst, 800, 1100)
	within(t, "the bulk's goodput", results[0].Flows[1].Goodput, 4, 5)
	within(t, "the worst latency without classes", results[1].Flows[0].Worst, 1100, 5000)
}

func TestACriticalFloodIsOneFairFlow(t *testing.T) {
	s := parse(t, `duration = "30s"
[[path]]
name = "link"
rate = "3Mbit"
rtt = "40ms"
loss = "0.5%"

[[flow]]
name = "flood"
kind = "bulk"
class = "critical"

[[flow]]
name = "bulk"
kind = "bulk"

[[rival]]
name = "rival"
path = "link"
controller = "cubic"
`)
	flows := run(t, s, lab.Options{Runs: 3, Seed: 1}).Results[0].Flows
	own := flows[0].Goodput + flows[1].Goodput
	within(t, "the connection's share", own/(own+flows[2].Goodput), 0.42, 0.58)
	within(t, "the bulk's part of that", flows[1].Goodput/own, 0.17, 0.23)
}
