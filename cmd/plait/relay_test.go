package main

import (
	"crypto/tls"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/plait-quic/plait/internal/selfsigned"
	"github.com/plait-quic/plait/moqt"
)

func (r *testRelay) tlsConfig() *tls.Config {
	pin, err := selfsigned.ParseFingerprint(r.fingerprint)
	if err != nil {
		r.t.Fatal(err)
	}
	return pin.ClientConfig()
}

// get asks the listener that a flag named.
func (r *testRelay) get(flag, path string) (status int, body string) {
	r.t.Helper()
	client := http.Client{Transport: &http.Transport{TLSClientConfig: r.tlsConfig(), DisableKeepAlives: true}}
	response, err := client.Get(strings.TrimPrefix(r.await(flag+`=http\S+`), flag+"=") + path)
	if err != nil {
		r.t.Fatal(err)
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

func TestRelayServesHTTP(t *testing.T) {
	const free = "127.0.0.1:0"
	both, moved := startRelay(t, "--http", free, "--https", free), startRelay(t, "--http", free, "--metrics", free)
	for _, tt := range []struct {
		relay            *testRelay
		flag, path, want string
	}{
		{both, "http", "/healthz", "ok"},
		{both, "https", "/healthz", "ok"},
		{both, "http", "/metrics", "\nplait_sessions 0\n"},
		{both, "https", "/metrics", "\nplait_certificate_expiry_timestamp_seconds "},
		{moved, "http", "/metrics", "not found"},
		{moved, "metrics", "/metrics", "\nplait_sessions 0\n"},
		{moved, "metrics", "/healthz", "not found"},
	} {
		if status, body := tt.relay.get(tt.flag, tt.path); !strings.Contains(body, tt.want) || (status == http.StatusOK) == (tt.want == "not found") {
			t.Errorf("--%s %s: %d %.80q", tt.flag, tt.path, status, body)
		}
	}
	if _, body := both.get("https", "/certificate.sha256"); body != both.fingerprint {
		t.Errorf("%q is not the fingerprint", body)
	}
}

func TestSIGTERMDrains(t *testing.T) {
	relay := startRelay(t, "--http", "127.0.0.1:0", "--drain-timeout", "1h")
	sub := relay.client(nil, "sub", "--output", "-")
	sub.await("waiting for a publisher")
	relay.terminate()
	sub.await("the relay is shutting down")
	if status, _ := relay.get("http", "/healthz"); status != http.StatusServiceUnavailable {
		t.Errorf("/healthz says %d", status)
	}
	sub.interrupt()
	relay.wait(exitOK)
}

func TestADrainEnds(t *testing.T) {
	relay := startRelay(t, "--drain-timeout", "10ms")
	stayer, err := moqt.Dial(t.Context(), relay.url, relay.tlsConfig(), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer stayer.Close()
	relay.terminate()
	relay.wait(exitOK)
	select {
	case <-stayer.Done():
	case <-time.After(20 * time.Second):
		t.Error("the session is not closed")
	}
}

func TestSIGHUPReloads(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("there is no SIGHUP")
	}
	config := tempFile(t, "relay.toml", nil)
	relay := startRelay(t, "--config", config, "--http", "127.0.0.1:0")
	reload := func(text, logged string) {
		self, _ := os.FindProcess(os.Getpid())
		if err := os.WriteFile(config, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := self.Signal(syscall.SIGHUP); err != nil {
			t.Fatal(err)
		}
		relay.await(logged)
	}
	reload("rules = 'paper'\nscheduler = 'ecf'", `(?s)restart" keys=scheduler\n.*reloaded token_keys=0 rules=4`)
	reload("\nrule = 1", `keeping the old configuration.*relay.toml:2`)
	if _, page := relay.get("http", "/metrics"); strings.Count(page, "\nplait_rule_matches_total{") != 4 || !strings.Contains(page, "\nplait_failed_reloads_total 1\n") {
		t.Error(page)
	}
}

func succeed(t *testing.T, args ...string) string {
	t.Helper()
	status, stdout, stderr := plait(t, args...)
	if status != exitOK {
		t.Fatalf("plait %q: status %d: %s", args, status, stderr)
	}
	return stdout
}

func TestBroadcastWithTokensThroughATree(t *testing.T) {
	key := filepath.Join(t.TempDir(), "issuer.key")
	succeed(t, "token", "key", key)
	issue := func(args ...string) string {
		return succeed(t, append([]string{"token", "issue", "--key", key}, args...)...)
	}
	studio, viewer := issue("--publish", "live/cam"), issue("--subscribe", "live", "--rules", "/")
	origin := startRelay(t, "--token-key", key+".pub", "--log-level", "debug")
	edge := startRelay(t, "--token-key", key+".pub", "--log-level", "debug",
		"--upstream", origin.url+"?token="+strings.TrimSpace(viewer), "--fingerprint", origin.fingerprint)

	clip := shortClip.IVF("VP80")
	input := tempFile(t, "in.ivf", clip)
	for _, refused := range []*command{edge.client(nil, "sub", "--output", "-"), origin.client(nil, "pub", "--input", input, "--token", viewer)} {
		if refused.wait(exitFailure); !strings.Contains(refused.log(), "UNAUTHORIZED; give --token-file") {
			t.Error(refused.log())
		}
	}
	sub := edge.client(nil, "sub", "--output", "-", "--rules", "paper", "--token", viewer)
	origin.client(nil, "pub", "--input", input, "--token-file", tempFile(t, "studio", []byte(studio))).wait(exitOK)
	if got := sub.wait(exitOK); string(got) != string(clip) || strings.Contains(sub.log(), "WARN") {
		t.Errorf("%d of %d bytes:\n%s", len(got), len(clip), sub.log())
	}
	for _, relay := range []*testRelay{edge, origin} {
		relay.interrupt()
		if relay.wait(exitOK); strings.Contains(relay.log(), "eyJ") {
			t.Errorf("a token is logged:\n%s", relay.log())
		}
	}
}

func TestTokenCommands(t *testing.T) {
	key, other := filepath.Join(t.TempDir(), "a"), filepath.Join(t.TempDir(), "b")
	succeed(t, "token", "key", key, "--algorithm", "ml-dsa-65")
	succeed(t, "token", "key", other)
	if info, err := os.Stat(key); err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("the private key: %v, %v", info, err)
	}
	text := succeed(t, "token", "issue", "--key", key, "--subscribe", "a/b/", "--rules", "/", "--subject", "x\x1b", "--expires", "2 h")
	var r tokenReport
	out := background(t, strings.NewReader(text), "token", "inspect", "--json", "--token-key", other+".pub", "--token-key", key+".pub").wait(exitOK)
	if err := json.Unmarshal(out, &r); err != nil || !r.Verified || r.Algorithm != "ML-DSA-65" || len(r.Publish) != 0 ||
		r.Subscribe[0].String() != "a/b" || len(r.Rules[0]) != 0 || time.Until(r.Expires).Round(time.Hour) != 2*time.Hour {
		t.Errorf("%s: %v", out, err)
	}
	status, stdout, stderr := plait(t, "token", "inspect", "--token", text, "--token-key", other+".pub")
	if status != exitFailure || !strings.Contains(stdout, `"x\x1b"`) || !strings.Contains(stderr, "trusted key") {
		t.Errorf("with another key: status %d, %s%s", status, stdout, stderr)
	}

	issue := func(args ...string) []string { return append([]string{"token", "issue", "--key", key}, args...) }
	wantError(t, exitUsage, []string{"token", "key", key}, "never replaced")
	wantError(t, exitUsage, []string{"token", "key", key + "2", "--algorithm", "rsa"}, "EdDSA")
	wantError(t, exitUsage, issue(), "publish")
	wantError(t, exitUsage, issue("--publish", ""), "--publish")
	wantError(t, exitUsage, issue("--publish", "live/*"), "wildcards")
	wantError(t, exitUsage, issue("--publish", "a", "--expires", "0s"), "--expires")
	wantError(t, exitUsage, issue("--publish", "a", "--key", key+".pub"), "public key")
	wantError(t, exitUsage, []string{"token", "inspect", "--token", "junk"}, "not a Plait token")
	wantError(t, exitUsage, []string{"token", "inspect", text}, "[token]")
	wantError(t, exitUsage, []string{"sub", "moqt://127.0.0.1:1", "--namespace", "a", "--output", "-", "--token-file", key}, "one line")
	wantError(t, exitUsage, []string{"relay", "--token-key", key}, "private key")
	wantError(t, exitUsage, []string{"relay", "--listen", "192.0.2.77:4443"}, "--allow-anonymous")
}
