//go:build linux

package main

import (
	"bytes"
	"io"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"
)

const ms = time.Millisecond

func TestMain(m *testing.M) {
	runIfWorker()
	os.Exit(m.Run())
}

// A run fails unless every record arrives intact and both links are used.
func TestEveryStackCarriesRecordsOverBothLinks(t *testing.T) {
	stacks, err := availableStacks(t.Output())
	if err != nil {
		t.Skip(err)
	}
	slow := network{"slow", 12 * mbit, [2]link{{5 * mbit, 10 * ms}, {5 * mbit, 20 * ms}}}
	o := &options{rounds: 1, duration: 700 * ms, networks: []network{slow}, stacks: stacks}
	var report strings.Builder
	if err := compare(t.Context(), o, &report, t.Output()); err != nil {
		t.Fatal(err)
	}
	for _, s := range stacks {
		if !regexp.MustCompile(`(?m)^slow +` + string(s) + ` +[1-9]`).MatchString(report.String()) {
			t.Errorf("no delay of %s in:\n%s", s, &report)
		}
	}
}

func TestLaneDelaysQueuesAndDrops(t *testing.T) {
	l := lane{link: link{rate: 8 * mbit, rtt: 20 * ms}} // a millisecond for 1000 bytes
	for i := range 50 {
		if arrival, ok := l.admit(time.Second, 1000); !ok || arrival != time.Second+time.Duration(11+i)*ms {
			t.Fatalf("packet %d of a burst: %v, %v", i, arrival, ok)
		}
	}
	if _, ok := l.admit(time.Second, 1000); ok {
		t.Error("a full queue took another packet")
	}
	if arrival, ok := l.admit(2*time.Second, 1000); !ok || arrival != 2*time.Second+11*ms {
		t.Errorf("after a pause: %v, %v", arrival, ok)
	}
}

func TestDamagedRecordsAreNoticed(t *testing.T) {
	stream := func(numbers ...int) []byte {
		b := make([]byte, len(numbers)*recordSize)
		for i, number := range numbers {
			fill(b[i*recordSize+stampSize:(i+1)*recordSize], number)
		}
		return b
	}
	if _, err := readRecords(bytes.NewReader(stream(0, 1, 2)), 3); err != nil {
		t.Error(err)
	}
	flipped := stream(0, 1, 2)
	flipped[len(flipped)-1]++
	for what, b := range map[string][]byte{"short": stream(0, 1), "swapped": stream(0, 2, 1), "flipped": flipped} {
		if _, err := readRecords(bytes.NewReader(b), 3); err == nil {
			t.Errorf("%s records passed", what)
		}
	}
}

func TestReportHasMediansAndRatios(t *testing.T) {
	all := results{}
	for s, tails := range map[stack][]time.Duration{plait: {90 * ms, 29 * ms, 20 * ms}, mptcpCubic: {40 * ms, 60 * ms}} {
		for _, tail := range tails {
			took := make([]time.Duration, 200)
			took[0], took[1], took[2] = time.Second, time.Second, tail
			all[pairing{"equal", s}] = append(all[pairing{"equal", s}], sample{delays: summarize(took)})
		}
	}
	var report strings.Builder
	all.print(&report, &options{networks: networks, stacks: []stack{plait, mptcpCubic, mptcpBBR}})
	text := strings.Join(strings.Fields(report.String()), " ")
	for _, want := range []string{"equal plait 29.0 20.0 to 90.0 0.0 1000.0", "equal mptcp-cubic 50.0 40.0 to 60.0 -42%"} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, &report)
		}
	}
}

func TestBadUsage(t *testing.T) {
	for _, args := range []string{"extra", "-rounds 0", "-duration 0s", "-warmup -1s", "-unknown"} {
		if _, err := parse(strings.Fields(args), io.Discard); err == nil {
			t.Errorf("%q was accepted", args)
		}
	}
}
