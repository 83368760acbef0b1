//go:build linux

package main

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

func TestMain(m *testing.M) {
	runIfWorker()
	os.Exit(m.Run())
}

func TestEveryWorkloadRuns(t *testing.T) {
	profiles := t.TempDir()
	opts, err := parse([]string{"-rounds", "1", "-size", "5MB", "-duration", "30ms", "-idle", "20", "-profiles", profiles}, io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	var report, progress strings.Builder
	if err := compare(t.Context(), opts, &report, &progress); err != nil {
		t.Fatalf("%v:\n%s", err, &progress)
	}
	for _, w := range workloads {
		if !regexp.MustCompile(`(?m)^` + w.name + ` +` + w.metrics[0].name + ` +\d`).MatchString(report.String()) {
			t.Errorf("no figure of Plait's for %s in:\n%s", w.name, &report)
		}
	}
	if files, _ := filepath.Glob(filepath.Join(profiles, "*.pprof")); len(files) != 2*len(workloads) {
		t.Errorf("profiles: %v", files)
	}
}

func TestReportHasMediansAndRatios(t *testing.T) {
	all := results{}
	add := func(workload, stack string, cpuSeconds ...int) {
		for _, cpu := range cpuSeconds {
			all.add(workload, stack, sample{client: usage{CPU: time.Duration(cpu) * time.Second, Elapsed: time.Second, Count: 1e9}})
		}
	}
	add("bulk", plaitName, 9, 1, 2)
	add("bulk", quicGoName, 12, 8)
	add("two-paths", plaitName, 3)
	var report strings.Builder
	all.print(&report, &options{stacks: []string{plaitName, quicGoName}, rounds: 3})
	text := strings.Join(strings.Fields(report.String()), " ")
	for _, want := range []string{"bulk CPU s/GB, both ends 2.00 ±200% 10.0 ±20% 0.20×", "both ends 3.00 - -", "against bulk 1.50× -"} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, &report)
		}
	}
}

func TestBadUsage(t *testing.T) {
	for args, want := range map[string]string{
		"-workloads bulk,datagram": "datagrams",
		"-stacks quiche":           "unknown stack",
		"-rounds 0":                "positive",
		"bulk":                     "unexpected",
	} {
		if _, err := parse(strings.Fields(args), io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got error %v, want %q", args, err, want)
		}
	}
}
