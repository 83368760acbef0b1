package media

import (
	"fmt"
	"io"
	"sync"
)

// maxSpooled is how far an output may fall behind.
const maxSpooled = 64 << 20

var errOutputStalled = fmt.Errorf("the output has fallen %d MiB behind", maxSpooled>>20)

// A spool writes to an output from a goroutine of its own, so that a slow disk
// or a paused player never blocks a loop.
type spool struct {
	w    io.Writer
	done chan struct{}

	mu      sync.Mutex
	changed sync.Cond
	queue   [][]byte
	bytes   int
	closed  bool
	header  []byte // to put at the start, once all is written
	err     error
}

func newSpool(w io.Writer) *spool {
	s := &spool{w: w, done: make(chan struct{})}
	s.changed.L = &s.mu
	go s.run()
	return s
}

// write queues b, and keeps it. It returns the error of an earlier write.
func (s *spool) write(b []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.err != nil:
		return s.err
	case s.bytes > maxSpooled:
		return errOutputStalled
	}
	s.queue, s.bytes = append(s.queue, b), s.bytes+len(b)+entryCost
	s.changed.Signal()
	return nil
}

// close lets the goroutine end once the queue is written. If there is a
// header, and the output can be rewritten, it then replaces the first bytes.
func (s *spool) close(header []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed, s.header = true, header
	s.changed.Signal()
}

// wait blocks until the goroutine has ended, and returns the output's error.
func (s *spool) wait() error {
	<-s.done
	return s.err
}

func (s *spool) run() {
	defer close(s.done)
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.err == nil && (len(s.queue) > 0 || !s.closed) {
		if len(s.queue) == 0 {
			s.changed.Wait()
			continue
		}
		b := s.queue[0]
		s.queue[0], s.queue = nil, s.queue[1:]
		s.mu.Unlock()
		_, err := s.w.Write(b)
		s.mu.Lock()
		s.bytes -= len(b) + entryCost
		if err != nil {
			s.err = fmt.Errorf("writing the output: %w", err)
		}
	}
	if file, ok := s.w.(io.WriterAt); ok && s.err == nil && s.header != nil {
		_, _ = file.WriteAt(s.header, 0) // a pipe refuses, and the first header is good enough
	}
}
