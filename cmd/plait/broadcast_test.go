package main

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/plait-quic/plait/internal/mediatest"
)

var shortClip = mediatest.Clip{Frames: 6, GOP: 4, Size: 20_000}

// A command is a command line that runs beside the test.
type command struct {
	t         *testing.T
	interrupt func()
	terminate func()
	exited    chan struct{}
	status    int
	stdout    bytes.Buffer

	mu     sync.Mutex
	stderr bytes.Buffer
	logged chan struct{}
}

func background(t *testing.T, stdin io.Reader, args ...string) *command {
	ctx, cancel := context.WithCancelCause(t.Context())
	c := &command{t: t, exited: make(chan struct{}), logged: make(chan struct{}, 1)}
	c.interrupt, c.terminate = func() { cancel(nil) }, func() { cancel(errTerminated) }
	go func() {
		defer close(c.exited)
		c.status = run(ctx, args, stdin, &c.stdout, c)
	}()
	t.Cleanup(func() { <-c.exited })
	return c
}

// Write is the command's standard error.
func (c *command) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	select {
	case c.logged <- struct{}{}:
	default:
	}
	return c.stderr.Write(p)
}

func (c *command) log() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.stderr.String()
}

// await returns the first match of a pattern in the log, once there is one.
func (c *command) await(pattern string) string {
	c.t.Helper()
	for {
		if match := regexp.MustCompile(pattern).FindString(c.log()); match != "" {
			return match
		}
		select {
		case <-c.logged:
		case <-time.After(20 * time.Second):
			c.t.Fatalf("no %q in the log:\n%s", pattern, c.log())
		}
	}
}

func (c *command) wait(status int) []byte {
	c.t.Helper()
	select {
	case <-c.exited:
	case <-time.After(20 * time.Second):
		c.t.Fatalf("still running:\n%s", c.log())
	}
	if c.status != status {
		c.t.Fatalf("status %d, want %d:\n%s", c.status, status, c.log())
	}
	return c.stdout.Bytes()
}

// A testRelay starts clients that trust it.
type testRelay struct {
	*command
	url, fingerprint string
}

func startRelay(t *testing.T, args ...string) *testRelay {
	c := background(t, nil, append([]string{"relay", "--listen", "127.0.0.1:0"}, args...)...)
	return &testRelay{c, strings.Fields(c.await(`moqt://\S+ token_keys`))[0], c.await(`[0-9a-f]{64}`)}
}

func (r *testRelay) client(stdin io.Reader, args ...string) *command {
	return background(r.t, stdin, append(args, r.url, "--fingerprint", r.fingerprint, "--namespace", "live/cam")...)
}

func tempFile(t *testing.T, name string, data []byte) string {
	t.Helper()
	name = filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(name, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return name
}

func wantFile(t *testing.T, name string, want []byte) {
	t.Helper()
	if got, err := os.ReadFile(name); err != nil || !bytes.Equal(got, want) {
		t.Errorf("%s has %d bytes that are not the %d wanted: %v", name, len(got), len(want), err)
	}
}

func TestBroadcast(t *testing.T) {
	// A stall of the machine sends frames the other way, so the clip must outlast one.
	long := shortClip
	long.Frames = 60
	clip, traces := long.IVF("VP80"), t.TempDir()
	output := tempFile(t, "out.ivf", make([]byte, 2*len(clip)))
	rules := tempFile(t, "rules.toml", []byte("[[rule]]\nprefer = { link = \"b\" }\n"))
	relay := startRelay(t)
	sub := relay.client(nil, "sub", "--output", output, "--json", "--rules", rules, "--qlog", traces,
		"--path", "127.0.0.1,link=a", "--path", "127.0.0.1,link=b")
	relay.client(nil, "pub", "--input", tempFile(t, "in.ivf", clip), "--layers", "0,2,1,2").wait(exitOK)

	var report subReport
	if err := json.Unmarshal(sub.wait(exitOK), &report); err != nil || report.Objects != long.Frames || len(report.Paths) != 2 {
		t.Fatalf("%s: %v", &sub.stdout, err)
	}
	for _, path := range report.Paths {
		if preferred := path.Labels["link"] == "b"; path.Local != "127.0.0.1" || preferred != (path.Bytes > int64(len(clip))/2) {
			t.Errorf("of %d bytes: %+v", len(clip), path)
		}
	}
	wantFile(t, output, clip)
	if files, _ := os.ReadDir(traces); len(files) != 1 {
		t.Errorf("%d traces", len(files))
	}
	relay.interrupt()
	relay.wait(exitOK)
}

func TestInterruptingALivePublisherEndsItsSubscribers(t *testing.T) {
	clip := shortClip.IVF("VP90")
	input, encoder := io.Pipe()
	defer encoder.Close()
	relay := startRelay(t)
	sub, pub := relay.client(nil, "sub", "--output", "-"), relay.client(input, "pub", "--input", "-")
	if _, err := encoder.Write(clip); err != nil {
		t.Fatal(err)
	}
	sub.await("subscribed")
	pub.await("playing")
	pub.interrupt()
	pub.wait(exitOK)
	if got := sub.wait(exitOK); len(got) < shortClip.Size || !bytes.HasPrefix(clip, got) {
		t.Errorf("the output's %d bytes are not the start of the input", len(got))
	}
}

func TestInterruptWhileWaiting(t *testing.T) {
	relay := startRelay(t)
	output := filepath.Join(t.TempDir(), "never.mp4")
	sub := relay.client(nil, "sub", "--output", output)
	sub.await("waiting for a publisher")
	sub.interrupt()
	sub.wait(exitOK)
	if _, err := os.Stat(output); err == nil {
		t.Error("an empty file is left")
	}

	silence, encoder := io.Pipe()
	defer encoder.Close()
	pub := relay.client(silence, "pub", "--input", "-")
	pub.interrupt()
	pub.wait(exitOK)
}

func TestLosingTheRelayIsAFailure(t *testing.T) {
	relay := startRelay(t)
	impatient, patient := relay.client(nil, "sub", "--output", "-", "--reconnect", "0"), relay.client(nil, "sub", "--output", "-", "--reconnect", "100ms")
	impatient.await("waiting for a publisher")
	patient.await("waiting for a publisher")
	relay.interrupt()
	if impatient.wait(exitFailure); !strings.Contains(impatient.log(), "closed the session\n") {
		t.Error(impatient.log())
	}
	if patient.wait(exitFailure); !strings.Contains(patient.log(), "reconnecting") || !strings.Contains(patient.log(), "not back within 100ms") {
		t.Error(patient.log())
	}
}

func TestUntrustedRelayCostsNoRecording(t *testing.T) {
	relay, output := startRelay(t), tempFile(t, "kept.mp4", []byte("precious"))
	sub := []string{"sub", relay.url, "--namespace", "a", "--output", output}
	wantError(t, exitFailure, sub, "not trusted", "--fingerprint")
	wantError(t, exitFailure, append(sub, "--fingerprint", strings.Repeat("0", 64)), relay.fingerprint)
	wantFile(t, output, []byte("precious"))
}

// None of these gets as far as the network.
func TestBadBroadcastArguments(t *testing.T) {
	const url = "moqt://127.0.0.1:1"
	pub := func(file []byte, more ...string) []string {
		return append([]string{"pub", url, "--namespace", "a", "--input", tempFile(t, "in", file)}, more...)
	}
	sub := func(more ...string) []string {
		return append([]string{"sub", url, "--namespace", "a", "--output", "-"}, more...)
	}
	mp4 := shortClip.MP4(mediatest.Layout{Frames: 2})
	wantError(t, exitUsage, pub(shortClip.MP4(mediatest.Layout{})[:5000]), "truncated", "ffmpeg -i ")
	wantError(t, exitUsage, pub(mp4[:len(mp4)-100]), "truncated", "ffmpeg -i ")
	wantError(t, exitUsage, pub([]byte("plain text")), "unknown container", "ffmpeg -i ")
	wantError(t, exitUsage, pub(mp4, "--layers", "2,1"), "--layers")
	wantError(t, exitUsage, pub(mp4, "--input", "no-such-file"), "no-such-file")
	wantError(t, exitUsage, []string{"pub", url}, "input", "namespace")
	wantError(t, exitUsage, []string{"sub", "127.0.0.1:1", "--namespace", "a", "--output", "-"}, "moqt://")
	wantError(t, exitUsage, sub("--json"), "standard output")
	wantError(t, exitUsage, sub("--insecure", "--ca", "x"), "insecure")
	wantError(t, exitUsage, sub("--path", "192.0.2.77"), "192.0.2.77")
	wantError(t, exitUsage, sub("--output", filepath.Join(t.TempDir(), "no", "dir")), "--output")
	wantError(t, exitUsage, sub("--rules", tempFile(t, "r.toml", []byte("[[rule]]\nprefre = 1\n"))), "r.toml:2", "prefer")
	wantError(t, exitUsage, []string{"relay", "--listen", "4443"}, "--listen")
	wantError(t, exitUsage, []string{"relay", "--listen", "127.0.0.1:99999"}, "--listen")
	wantError(t, exitUsage, []string{"relay", "--cert", "alone.pem"}, "key")
}
