package logs

import (
	"fmt"
	"io"
	"log/slog"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// maxQueued bounds the bytes that wait for the output.
	maxQueued = 1 << 20
	// maxValue bounds a value, which may be a peer's text.
	maxValue = 1024
	// flushTimeout is how long an output that is stuck can keep the program from ending.
	flushTimeout = time.Second
)

// A Log drops lines rather than wait for its output, and says so afterwards.
type Log struct {
	*slog.Logger
	// Level may be changed at any time.
	Level slog.LevelVar

	queue queue
	done  chan struct{}
}

// New returns a log in logfmt or in JSON, a line for each record.
func New(output io.Writer, asJSON bool) *Log {
	l := &Log{done: make(chan struct{})}
	l.queue.changed.L = &l.queue.mu
	logger := func(w io.Writer, level slog.Leveler) *slog.Logger {
		options := &slog.HandlerOptions{Level: level, ReplaceAttr: sanitize}
		if asJSON {
			return slog.New(slog.NewJSONHandler(w, options))
		}
		return slog.New(slog.NewTextHandler(w, options))
	}
	l.Logger = logger(&l.queue, &l.Level)
	go l.drain(output, logger(output, slog.LevelWarn))
	return l
}

// Dropped counts the lines that the output had no time for.
func (l *Log) Dropped() int64 { return l.queue.dropped.Load() }

// Close writes what is left, unless the output is stuck.
func (l *Log) Close() {
	l.queue.close()
	select {
	case <-l.done:
	case <-time.After(flushTimeout):
	}
}

func (l *Log) drain(output io.Writer, direct *slog.Logger) {
	defer close(l.done)
	var reported int64
	for lines := l.queue.take(); len(lines) > 0; lines = l.queue.take() {
		dropped := l.Dropped()
		_, _ = output.Write(lines) // there is nowhere else to complain
		if dropped > reported {
			direct.Warn("the log could not keep up", "dropped_lines", dropped-reported)
			reported = dropped
		}
	}
}

type queue struct {
	mu      sync.Mutex
	changed sync.Cond
	lines   []byte
	closed  bool
	dropped atomic.Int64
}

// Write takes one line whole, or not at all.
func (q *queue) Write(line []byte) (int, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.lines)+len(line) > maxQueued {
		q.dropped.Add(1)
	} else {
		q.lines = append(q.lines, line...)
		q.changed.Signal()
	}
	return len(line), nil
}

// take waits for lines. It returns none once the queue is closed and empty.
func (q *queue) take() []byte {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.lines) == 0 && !q.closed {
		q.changed.Wait()
	}
	lines := q.lines
	q.lines = nil
	return lines
}

func (q *queue) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	q.changed.Signal()
}

// sanitize turns whatever is not a number or a time into bounded text without
// tokens. The handler then quotes it.
func sanitize(_ []string, a slog.Attr) slog.Attr {
	if kind := a.Value.Kind(); kind != slog.KindString && kind != slog.KindAny && kind != slog.KindDuration {
		return a
	}
	text := a.Value.String()
	if b, ok := a.Value.Any().([]byte); ok {
		text = string(b)
	}
	if size := len(text); size > maxValue {
		text = fmt.Sprintf("%s ... (%d bytes)", strings.ToValidUTF8(text[:maxValue], ""), size)
	}
	return slog.String(a.Key, Redact(text))
}

// secret matches a token in a URL's query, and a JSON Web Token anywhere: eyJ is {" in base64.
var secret = regexp.MustCompile(`([?&](?:token|jwt)=)[^&\s"]+|eyJ[\w-]{8,}[\w.-]*`)

// Redact removes tokens from text. A peer may repeat one in any reason that it gives.
func Redact(text string) string {
	if !strings.Contains(text, "eyJ") && !strings.Contains(text, "=") {
		return text // this runs on a loop, and the pattern is slow
	}
	return secret.ReplaceAllString(text, "${1}[token]")
}
