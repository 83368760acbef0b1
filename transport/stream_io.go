package transport

import (
	"context"
	"errors"
	"io"

	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport/internal/stream"
)

// Read waits for bytes. After the last it returns io.EOF, and after a reset a
// [*StreamError].
func (s *Stream) Read(p []byte) (int, error) {
	s.loop.Lock()
	defer s.loop.Unlock()
	for {
		if err := s.check(&s.reader); err != nil {
			return 0, err
		}
		n, err := s.event.Read(p)
		if n > 0 {
			s.loop.Uncork()
			return n, nil
		}
		if err != nil || len(p) == 0 {
			return 0, err
		}
		s.wait(&s.reader)
	}
}

// WriteTo copies the stream to w until its end.
func (s *Stream) WriteTo(w io.Writer) (total int64, err error) {
	b := stream.NewBuffer()
	defer b.Free()
	// The wrappers keep io.CopyBuffer from calling back here, or into a ReadFrom.
	return io.CopyBuffer(struct{ io.Writer }{w}, struct{ io.Reader }{s}, b.Bytes())
}

// Write queues a copy of p, waiting while the stream is far ahead of the
// network. Concurrent writes do not mix.
func (s *Stream) Write(p []byte) (n int, err error) {
	err = s.write(func() error {
		n, err = s.feed(p)
		return err
	})
	return n, err
}

// WriteMessage is Write for one message, with a directive that covers exactly its bytes.
func (s *Stream) WriteMessage(p []byte, d scheduler.Directive) (*Message, error) {
	m := &Message{conn: s.conn}
	err := s.write(func() error {
		m.track(s.event.StartMessage(len(p), d), &d)
		_, err := s.event.Write(p)
		return err
	})
	if err != nil {
		return nil, err
	}
	return m, nil
}

// WriteShared is Write without the copy, so p must never change again.
func (s *Stream) WriteShared(p []byte) error {
	return s.write(func() error { return s.event.WriteShared(p) })
}

// ReadFrom copies r to the stream until its end, reading straight into the
// memory that packets are made from. It leaves the stream open.
func (s *Stream) ReadFrom(r io.Reader) (total int64, err error) {
	for {
		b := stream.NewBuffer()
		n, readErr := r.Read(b.Bytes())
		if err := s.write(func() error { return s.event.inner().WriteBuffer(b, n) }); err != nil {
			return total, err
		}
		if total += int64(n); errors.Is(readErr, io.EOF) {
			return total, nil
		} else if readErr != nil {
			return total, readErr
		}
	}
}

// write calls put once it is this writer's turn and the stream has room.
func (s *Stream) write(put func() error) (err error) {
	s.loop.Lock()
	for err = s.check(&s.writer); err == nil && s.writing; err = s.check(&s.writer) {
		s.wait(&s.writer)
	}
	if err == nil {
		s.writing = true
		if err = s.awaitRoom(); err == nil {
			err = put()
		}
		s.writing = false
		s.loop.Signal(&s.writer.cond)
	}
	s.loop.UnlockAfterWrite(s.event.Unsent())
	return err
}

func (s *Stream) feed(p []byte) (n int, err error) {
	for err == nil && n < len(p) {
		if err = s.awaitRoom(); err == nil {
			var written int
			written, err = s.event.Write(p[n:min(n+max(s.event.Room(), minFeed), len(p))])
			n += written
		}
	}
	return n, err
}

// minFeed keeps a small write whole when there is little room.
const minFeed = 32 << 10

func (s *Stream) awaitRoom() error {
	for {
		if err := s.check(&s.writer); err != nil {
			return err
		}
		if err := s.event.WriteErr(); err != nil || s.event.Room() > 0 {
			return err
		}
		s.wait(&s.writer)
	}
}

// Flush waits until the peer has acknowledged all that has been written, and
// the end of the stream if it has been closed.
func (s *Stream) Flush(ctx context.Context) error {
	s.loop.Lock()
	defer s.loop.Unlock()
	s.flushing++
	defer func() { s.flushing-- }()
	inner := s.event.stream
	if err := s.conn.await(ctx, func() bool { return inner.Delivered() || inner.Abandoned() }); err != nil || inner.Delivered() {
		return err
	}
	return inner.WriteErr()
}
