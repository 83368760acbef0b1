package main

import (
	"encoding/json"
	"runtime"
	"strings"
	"testing"
)

func TestPerf(t *testing.T) {
	server := background(t, nil, "perf", "server", "--listen", "127.0.0.1:0")
	addr, pin := server.await(`127\.0\.0\.1:\d+`), server.await(`[0-9a-f]{64}`)
	client := []string{"perf", "client", addr, "--fingerprint", pin}

	status, stdout, stderr := plait(t, append(client, "--download", "3 MB", "--upload", "2MiB", "--path", "127.0.0.1,cost_class=free", "--no-gro", "--json")...)
	var got struct {
		Downloaded, Uploaded, Seconds float64
		Paths                         []struct {
			Local   string
			Labels  map[string]string
			Bytes   float64
			Limited map[string]float64 `json:"limited_seconds"`
		}
		Sockets map[string]float64
	}
	if err := json.Unmarshal([]byte(stdout), &got); err != nil || status != exitOK || len(got.Paths) != 1 {
		t.Fatalf("status %d, %v: %s%s", status, err, stdout, stderr)
	}
	path := got.Paths[0]
	if got.Downloaded != 3e6 || got.Uploaded != 2<<20 || got.Seconds <= 0 ||
		path.Local != "127.0.0.1" || path.Labels["cost_class"] != "free" || path.Bytes < 3e6 || path.Limited["application"] <= 0 {
		t.Errorf("result %s", stdout)
	}
	if s := got.Sockets; s["gro_segments"] != 0 || runtime.GOOS == "linux" && (s["gso_segments"] == 0 || s["datagrams_per_send_call"] <= 1) {
		t.Errorf("sockets %v", s)
	}

	if _, stdout, _ := plait(t, append(client, "--upload", "1MB")...); !strings.HasPrefix(stdout, "Downloaded 0.0 MB and uploaded 1.0 MB in ") {
		t.Errorf("the client printed %q", stdout)
	}
	wantError(t, exitFailure, []string{"perf", "client", addr}, "not trusted", "--fingerprint")
	if status, _, stderr := plait(t, "perf", "server", "--listen", addr); status != exitFailure || !strings.Contains(stderr, addr) {
		t.Errorf("a second server: status %d, %s", status, stderr)
	}

	server.interrupt()
	report := string(server.wait(exitOK))
	if strings.Count(report, "sending limited by") != 2 || strings.Count(report, "by the kernel") != 2 {
		t.Errorf("the server printed:\n%s", report)
	}
}

func TestBadPerfArguments(t *testing.T) {
	wantError(t, exitUsage, []string{"perf", "client"}, "1 arg")
	wantError(t, exitUsage, []string{"perf", "client", "127.0.0.1"}, "missing port")
	wantError(t, exitUsage, []string{"perf", "client", "127.0.0.1:1", "--download", "-5"}, "--download")
	wantError(t, exitUsage, []string{"perf", "client", "127.0.0.1:1", "--path", "nosuch0"}, "no interface nosuch0")
	wantError(t, exitUsage, []string{"perf", "server", "--listen", "4443"}, "--listen")
}
