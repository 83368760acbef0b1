package terminal

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"golang.org/x/term"
)

// Width returns zero unless w is a terminal whose cursor can be moved.
func Width(w io.Writer) int {
	file, ok := w.(*os.File)
	if !ok || os.Getenv("TERM") == "dumb" {
		return 0
	}
	width, _, err := term.GetSize(int(file.Fd()))
	if err != nil {
		return 0
	}
	return width
}

// DefaultPalette has colours unless the user has asked for none (https://no-color.org).
func DefaultPalette() Palette { return os.Getenv("NO_COLOR") == "" }

// maxPending bounds the text that waits for a terminal that is paused.
const maxPending = 1 << 20

// A Screen shows scrolling text, and below it a block of lines that is redrawn.
// A goroutine does the writing, so a terminal that is paused holds nobody up.
//
// The cursor rests on the line above the block. Another program on the same
// terminal, such as the player at the end of a pipe, thus writes where it expects.
type Screen struct {
	w       io.Writer
	changed chan struct{}
	writer  sync.WaitGroup

	mu      sync.Mutex
	pending []byte
	block   []string
	closed  bool
}

// NewScreen returns a screen, which must be closed. If Draw is never called, w
// gets nothing but the text.
func NewScreen(w io.Writer) *Screen {
	s := &Screen{w: w, changed: make(chan struct{}, 1)}
	s.writer.Go(s.run)
	return s
}

// Write adds whole lines to the text.
func (s *Screen) Write(p []byte) (int, error) {
	s.change(func() {
		if len(s.pending) < maxPending {
			s.pending = append(s.pending, p...)
		}
	})
	return len(p), nil
}

// Draw replaces the block, and keeps the slice. A line that is too long is cut.
func (s *Screen) Draw(lines []string) { s.change(func() { s.block = lines }) }

// Close waits until all is written, and leaves the cursor below the block.
func (s *Screen) Close() {
	s.change(func() { s.closed = true })
	s.writer.Wait()
}

func (s *Screen) change(apply func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	apply()
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

const (
	eraseLine, eraseBelow = "\x1b[K", "\x1b[J"
	wrapOff, wrapOn       = "\x1b[?7l", "\x1b[?7h"
)

func (s *Screen) run() {
	drawn := false
	for range s.changed {
		s.mu.Lock()
		text, block, closed := s.pending, s.block, s.closed
		s.pending = nil
		s.mu.Unlock()

		var b strings.Builder
		if drawn && (len(text) > 0 || len(block) == 0) {
			b.WriteString("\r" + eraseBelow)
		}
		b.Write(text)
		if drawn = len(block) > 0; drawn {
			b.WriteString(wrapOff + "\n" + strings.Join(block, eraseLine+"\n") + eraseBelow + wrapOn)
			if closed {
				b.WriteString("\n")
			} else {
				fmt.Fprintf(&b, "\r\x1b[%dA", len(block))
			}
		}
		_, _ = io.WriteString(s.w, b.String()) // there is nowhere to report it
		if closed {
			return
		}
	}
}
