package terminal

import (
	"io"
	"strings"
	"testing"
	"testing/synctest"
)

func TestLogScrollsAboveTheBlock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		s := NewScreen(&out)
		const block = "\x1b[?7l\na\x1b[K\nb\x1b[J\x1b[?7h"
		for _, step := range []struct {
			do   func()
			want string
		}{
			{func() { _, _ = io.WriteString(s, "plain\n") }, "plain\n"},
			{func() { s.Draw([]string{"a", "b"}) }, block + "\r\x1b[2A"},
			{func() { _, _ = io.WriteString(s, "log\n") }, "\r\x1b[Jlog\n" + block + "\r\x1b[2A"},
			{s.Close, block + "\n"},
		} {
			out.Reset()
			step.do()
			if synctest.Wait(); out.String() != step.want {
				t.Errorf("got %q, want %q", out.String(), step.want)
			}
		}
	})
}

func TestPausedTerminalHoldsNobodyUp(t *testing.T) {
	r, w := io.Pipe()
	s := NewScreen(w)
	line := []byte(strings.Repeat("x", 1023) + "\n")
	for range 10 * maxPending / len(line) {
		_, _ = s.Write(line)
	}
	go func() { s.Close(); w.Close() }()
	if n, _ := io.Copy(io.Discard, r); n < maxPending || n > 2*maxPending {
		t.Errorf("%d bytes were kept", n)
	}
}

func TestFitPassesNoControl(t *testing.T) {
	if got, want := Fit("é\x1b[2J\u009b\u202e\x9b\r\nrest", 10), "é�[2J�����"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
