package webtransport

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/webtransport/internal/h3"
)

// A Stream is a stream in the blocking face, and is safe for concurrent use. A
// unidirectional one fails in the direction that it lacks. After a reset a call
// returns a *transport.StreamError with the application's code.
type Stream struct {
	session *Session
	event   *transport.EventStream
	writing sync.Mutex // keeps the bytes of one write together

	// The rest belongs to the loop.
	changed  signal
	deadline time.Time
	// The timer runs only while calls wait, so that a deadline keeps no session alive.
	timer *transport.Timer
	timed int
}

func (s *Session) newStream(event *transport.EventStream) *Stream {
	stream := &Stream{session: s, event: event}
	event.SetHandler((*streamEvents)(stream))
	return stream
}

// await is the session's, with the deadline, and with errors as the application knows them.
func (s *Stream) await(try func() (done bool, err error)) error {
	loop, timed := s.session.loop, false
	defer func() {
		if timed {
			loop.Do(s.releaseTimer)
		}
	}()
	return s.session.await(context.Background(), &s.changed, func() (bool, error) {
		if !s.deadline.IsZero() && !loop.Now().Before(s.deadline) {
			return true, os.ErrDeadlineExceeded
		}
		done, err := try()
		if reset, ok := errors.AsType[*transport.StreamError](err); ok {
			done, err = translate(reset)
		} else if err != nil && !errors.Is(err, io.EOF) && s.session.event.Err() != nil {
			done, err = false, nil // the session's end says why
		}
		if !done && err == nil && !s.deadline.IsZero() {
			if s.timer == nil {
				s.timer = loop.NewTimer(s.changed.raise)
			}
			if s.timer.Reset(s.deadline); !timed {
				timed, s.timed = true, s.timed+1
			}
		}
		return done, err
	})
}

func (s *Stream) releaseTimer() {
	if s.timed--; s.timed == 0 {
		s.timer.Stop()
	}
}

func translate(reset *transport.StreamError) (done bool, err error) {
	if code, ok := DecodeCode(reset.Code); ok {
		return true, &transport.StreamError{Code: uint64(code), Remote: reset.Remote}
	} else if reset.Code == uint64(h3.SessionGone) {
		return false, nil // the session's end says why
	}
	return true, fmt.Errorf("stream canceled by the peer's HTTP/3 with code %#x", reset.Code)
}

// Read waits for bytes. After the last it returns io.EOF.
func (s *Stream) Read(p []byte) (n int, err error) {
	err = s.await(func() (bool, error) {
		var err error
		if n, err = s.event.Read(p); n > 0 {
			return true, nil
		}
		return len(p) == 0, err
	})
	return n, err
}

// Write queues a copy of p, waiting while the stream is far ahead of the network.
func (s *Stream) Write(p []byte) (n int, err error) {
	err = s.write(func(room int) (bool, error) {
		written, err := s.event.Write(p[n:min(n+room, len(p))])
		n += written
		return n == len(p), err
	})
	return n, err
}

// WriteMessage is Write for one message, with a directive that covers exactly its bytes.
func (s *Stream) WriteMessage(p []byte, d scheduler.Directive) (id scheduler.MessageID, err error) {
	err = s.write(func(int) (bool, error) {
		id = s.event.StartMessage(len(p), d)
		_, err := s.event.Write(p)
		return true, err
	})
	return id, err
}

// write calls put whenever there is room, until it is done.
func (s *Stream) write(put func(room int) (done bool, err error)) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	return s.await(func() (done bool, err error) {
		for err = s.event.WriteErr(); err == nil && !done && s.event.Room() > 0; {
			done, err = put(s.event.Room())
		}
		return done, err
	})
}

// Close ends the stream after what has been written. Reading goes on.
func (s *Stream) Close() error {
	s.do(s.event.CloseWrite)
	return nil
}

// Reset abandons what has been written, and tells the peer so.
func (s *Stream) Reset(code uint32) { s.do(func() { s.event.Reset(EncodeCode(code)) }) }

// StopSending drops what is unread, and asks the peer to send no more.
func (s *Stream) StopSending(code uint32) { s.do(func() { s.event.StopSending(EncodeCode(code)) }) }

// SetDeadline makes reads and writes fail with os.ErrDeadlineExceeded from t on.
// The zero time is never.
func (s *Stream) SetDeadline(t time.Time) error {
	s.do(func() { s.deadline = t })
	return nil
}

// do changes the stream on the loop, and has its waiters look again.
func (s *Stream) do(change func()) {
	s.session.loop.Do(func() {
		change()
		s.changed.raise()
	})
}

type streamEvents Stream

func (e *streamEvents) OnReadable(*transport.EventStream) { e.changed.raise() }
func (e *streamEvents) OnWritable(*transport.EventStream) { e.changed.raise() }
func (e *streamEvents) OnDrained(*transport.EventStream)  {}
func (e *streamEvents) OnDone(*transport.EventStream)     { e.changed.raise() }
