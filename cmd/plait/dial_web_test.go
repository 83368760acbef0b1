package main

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"
)

// overWebTransport returns the same relay, by its other URL.
func (r *testRelay) overWebTransport() *testRelay {
	return &testRelay{r.command, strings.Replace(r.url, "moqt://", "https://", 1), r.fingerprint}
}

func TestEveryHopOverWebTransport(t *testing.T) {
	clip, output := shortClip.IVF("VP80"), filepath.Join(t.TempDir(), "out.ivf")
	root := startRelay(t, "--origin", "https://example.com").overWebTransport()
	leaf := startRelay(t, "--upstream", root.url, "--fingerprint", root.fingerprint).overWebTransport()
	leaf.await("upstream connected")
	sub := leaf.client(nil, "sub", "--output", output, "--json", "--rules", tempFile(t, "rules.toml", []byte("[[rule]]\nprefer = { link = \"b\" }\n")),
		"--path", "127.0.0.1,link=a", "--path", "127.0.0.1,link=b")
	root.client(nil, "pub", "--input", tempFile(t, "in.ivf", clip)).wait(exitOK)
	var report subReport
	if err := json.Unmarshal(sub.wait(exitOK), &report); err != nil || len(report.Paths) != 2 {
		t.Errorf("%s: %v", &sub.stdout, err)
	}
	wantFile(t, output, clip)
}

func TestTestersOverWebTransport(t *testing.T) {
	t.Parallel()
	relay := startRelay(t).overWebTransport()
	relay.bench("--subscribers", "2").wait(exitOK)
	if status, tap, _ := plait(t, "interop", "-r", relay.url, "-t", "announce-subscribe", "--insecure"); status != exitOK {
		t.Errorf("status %d:\n%s", status, tap)
	}
}
