package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

// plait runs a command line to its end.
func plait(t *testing.T, args ...string) (status int, stdout, stderr string) {
	t.Helper()
	var out, errs strings.Builder
	status = run(t.Context(), args, strings.NewReader(""), &out, &errs)
	return status, out.String(), errs.String()
}

// wantError checks that a command line fails with one line that holds each of the words.
func wantError(t *testing.T, wantStatus int, args []string, words ...string) {
	t.Helper()
	status, stdout, stderr := plait(t, args...)
	if status != wantStatus || stdout != "" || strings.Count(stderr, "\n") != 1 {
		t.Errorf("plait %q: status %d, output %q, errors %q; want status %d and one line of error", args, status, stdout, stderr, wantStatus)
	}
	for _, word := range words {
		if !strings.Contains(stderr, word) {
			t.Errorf("plait %q: %q does not mention %q", args, stderr, word)
		}
	}
}

func TestVersion(t *testing.T) {
	status, stdout, _ := plait(t, "version", "--json")
	var v versionReport
	if err := json.Unmarshal([]byte(stdout), &v); err != nil || status != exitOK || v.Go != runtime.Version() || v.Version == "" {
		t.Errorf("status %d, output %q, %v", status, stdout, err)
	}
}

func TestBadUsage(t *testing.T) {
	wantError(t, exitUsage, []string{"vershun"}, "unknown command", "vershun")
	wantError(t, exitUsage, []string{"version", "--jsno"}, "--jsno", "plait version --help")
	wantError(t, exitUsage, []string{"version", "extra"}, "extra")
}

func TestHelpHasAnExampleAndNoZeroDefault(t *testing.T) {
	var check func(*cobra.Command)
	check = func(cmd *cobra.Command) {
		if !strings.Contains(cmd.Example, cmd.Name()) {
			t.Errorf("%s has no example", cmd.CommandPath())
		}
		status, help, _ := plait(t, append(strings.Fields(cmd.CommandPath()), "--help")...)
		if status != exitOK || strings.Contains(help, "(default 0") {
			t.Errorf("%s: status %d, help:\n%s", cmd.CommandPath(), status, help)
		}
		for _, sub := range cmd.Commands() {
			check(sub)
		}
	}
	for _, newCommand := range commands {
		check(newCommand())
	}
}

func TestExitStatus(t *testing.T) {
	interrupted, cancel := context.WithCancel(t.Context())
	cancel()
	for _, tt := range []struct {
		ctx  context.Context
		err  error
		want int
	}{
		{t.Context(), nil, exitOK},
		{t.Context(), errors.New("unreachable"), exitFailure},
		{t.Context(), context.Canceled, exitFailure},
		{t.Context(), fmt.Errorf("rules: %w", usagef("line 3")), exitUsage},
		{interrupted, fmt.Errorf("dial: %w", context.Canceled), exitOK},
		{interrupted, errors.New("disk full"), exitFailure},
	} {
		if got := exitStatus(tt.ctx, tt.err); got != tt.want {
			t.Errorf("exitStatus(%v) = %d, want %d", tt.err, got, tt.want)
		}
	}
}

func TestErrorsCannotSteerTheTerminal(t *testing.T) {
	if got, want := oneLine("peer said:\r\n\t\x1b[2Jbye\u2028é"), "peer said: [2Jbye é"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
