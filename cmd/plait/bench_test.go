package main

import (
	"encoding/json"
	"os"
	"runtime"
	"strconv"
	"strings"
	"testing"
)

const tinyProfile = `[Chat]
namespace = room/{}
name = text
track_mode = stream
time_interval = 10
objects_per_group = 5
first_object_size = 3000
object_size = 100
start_delay = 5000
total_transmit_time = 35000
`

func (r *testRelay) bench(args ...string) *command {
	profile := tempFile(r.t, "chat.ini", []byte(tinyProfile))
	shortened := []string{"bench", profile, "--relay", r.url, "--fingerprint", r.fingerprint, "--duration", "100ms", "--start-delay", "200ms"}
	return background(r.t, nil, append(shortened, args...)...)
}

func TestBenchJSON(t *testing.T) {
	t.Parallel()
	args := []string{"--subscribers", "3", "--json"}
	if runtime.GOOS == "linux" {
		args = append(args, "--relay-pid", strconv.Itoa(os.Getpid()))
	}
	document := startRelay(t).bench(args...).wait(exitOK)
	var report struct {
		Subscribers int
		Failed      *int `json:"failed_subscribers"`
		Tracks      []struct {
			Name     string
			Sent     int  `json:"objects_sent"`
			Received int  `json:"objects_received"`
			Lost     *int `json:"lost_objects"`
		}
		Relay struct {
			Memory int `json:"memory_bytes"`
		}
	}
	if err := json.Unmarshal(document, &report); err != nil || report.Subscribers != 3 || *report.Failed != 0 || len(report.Tracks) != 1 {
		t.Fatalf("%v in %s", err, document)
	}
	track := report.Tracks[0]
	if track.Name != "Chat" || track.Sent != 10 || track.Received != 30 || *track.Lost != 0 || runtime.GOOS == "linux" && report.Relay.Memory < 1e6 {
		t.Errorf("got %s", document)
	}
}

func TestBenchTable(t *testing.T) {
	t.Parallel()
	table := strings.Join(strings.Fields(string(startRelay(t).bench("--size", "2", "--draft", "16").wait(exitOK))), " ")
	for _, want := range []string{"2 subscribers in meetings of 2, 0 failed, 0 objects lost", "Chat objects sent 20 objects received 20"} {
		if !strings.Contains(table, want) {
			t.Errorf("no %q in %q", want, table)
		}
	}
}

func TestBenchRefusesBadInput(t *testing.T) {
	bench := func(args ...string) []string {
		return append([]string{"bench", "--relay", "moqt://127.0.0.1:4443"}, args...)
	}
	typo := tempFile(t, "typo.ini", []byte(strings.Replace(tinyProfile, "track_mode", "trackmode", 1)))
	wantError(t, exitUsage, bench(typo), "typo.ini:4: trackmode", "track_mode")
	wantError(t, exitUsage, bench("missing.ini"), "missing.ini")
	wantError(t, exitUsage, bench(), "audio-video")
	wantError(t, exitUsage, bench("audio", "--subscribers", "0"), "at least one")
	wantError(t, exitUsage, bench("audio", "--subscribers", "2", "--meetings", "2"), "subscribers", "meetings")
	wantError(t, exitUsage, bench("audio", "--draft", "14"), "--draft 14", "16 18 19")
	wantError(t, exitUsage, bench("meeting", "--size", "1"), "size")
	wantError(t, exitUsage, bench("audio", "--duration", "0s"), "total_transmit_time")
	wantError(t, exitUsage, []string{"bench", "audio"}, "relay")
}
