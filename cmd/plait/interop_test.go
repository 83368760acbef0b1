package main

import (
	"strings"
	"testing"
)

func TestInterop(t *testing.T) {
	t.Parallel()
	relay := startRelay(t)
	status, tap, stderr := plait(t, "interop", "-r", relay.url+"/?token=secret", "-t", "announce-subscribe", "--tls-disable-verify")
	if status != exitOK || !strings.HasPrefix(tap, "TAP version 14\n") || !strings.Contains(tap, "\n1..1\nok 1 - announce-subscribe\n") || strings.Contains(tap, "secret") {
		t.Errorf("status %d:\n%s%s", status, tap, stderr)
	}
	wantError(t, exitUnsupported, []string{"interop", "-r", relay.url, "-t", "single-object"}, "single-object", "setup-only")
	if _, list, _ := plait(t, "interop", "--list"); strings.Count(list, "\n") != 6 {
		t.Errorf("the list is %q", list)
	}
}

func TestInteropFlagsOverrideTheEnvironment(t *testing.T) {
	t.Setenv("RELAY_URL", startRelay(t).url)
	t.Setenv("TESTCASE", "setup-only")
	t.Setenv("TLS_DISABLE_VERIFY", "1")
	if status, tap, _ := plait(t, "interop"); status != exitOK || !strings.Contains(tap, "\n1..1\nok 1 - setup-only\n") {
		t.Errorf("status %d:\n%s", status, tap)
	}
	status, tap, _ := plait(t, "interop", "--test", "announce-only", "--tls-disable-verify=false")
	if status != exitFailure || !strings.Contains(tap, "\nnot ok 1 - announce-only\n") || !strings.Contains(tap, "certificate") {
		t.Errorf("status %d:\n%s", status, tap)
	}
}
