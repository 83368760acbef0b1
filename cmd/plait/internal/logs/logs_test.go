package logs

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"
)

func TestAStuckOutputStallsNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const lines = 3 * maxQueued / maxValue
		reader, output := io.Pipe()
		log := New(output, false)
		for range lines {
			log.Info("line", "text", strings.Repeat("x", maxValue))
		}
		log.Close() // it gives up
		go func() { <-log.done; output.Close() }()
		text, _ := io.ReadAll(reader)
		written, dropped := int64(bytes.Count(text, []byte("msg=line"))), int64(0)
		for _, rest := range strings.Split(string(text), "dropped_lines=")[1:] {
			var n int64
			_, _ = fmt.Sscan(rest, &n) // a failure shows in the sum
			dropped += n
		}
		if dropped == 0 || dropped != log.Dropped() || written+dropped != lines {
			t.Errorf("of %d lines, %d were written, %d dropped and %d reported", lines, written, log.Dropped(), dropped)
		}
	})
}

func TestPeersTextStaysTextWithoutTokens(t *testing.T) {
	const token = "eyJhbGciOiJFZERTQSJ9.eyJwbGFpdCI6MX0.c2VjcmV0-_"
	for _, asJSON := range []bool{false, true} {
		var output bytes.Buffer
		log := New(&output, asJSON)
		log.With("url", "moqt://h/p?a=1&jwt=opaque&b=2").Info("closed",
			"error", errors.New("bye\nlevel=ERROR msg=forged \x1b[2J\xff "+token), "raw", []byte(token), "long", strings.Repeat("é", maxValue))
		log.Debug("unseen")
		log.Close()
		text := output.String()
		if strings.Count(text, "\n") != 1 || strings.ContainsRune(text, '\x1b') || len(text) > 2*maxValue || asJSON != json.Valid(output.Bytes()) {
			t.Errorf("not one short line of text: %q", text)
		}
		if strings.Contains(text, "c2VjcmV0") || strings.Contains(text, "opaque") || strings.Count(text, "[token]") != 3 || !strings.Contains(text, "&b=2") {
			t.Errorf("wrongly redacted: %s", text)
		}
	}
}
