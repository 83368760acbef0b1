package moqt

import (
	"errors"

	"github.com/plait-quic/plait/moqt/internal/wire"
	"github.com/plait-quic/plait/transport"
)

// A framer takes messages and headers off a stream. It parses them where they
// lie, and copies only one that spans the stream's runs of bytes.
type framer struct{ partial []byte }

// next offers parse the unread bytes, which it must not keep, and reports whether
// it took some. If it did not, and there is no error, the stream has run dry.
func (f *framer) next(stream *transport.EventStream, parse func([]byte) (int, error)) (bool, error) {
	for run := stream.Peek(); len(run) > 0; run = stream.Peek() {
		b, held := run, len(f.partial)
		if held > 0 {
			f.partial = append(f.partial, run...)
			b = f.partial
		}
		n, err := parse(b)
		switch {
		case errors.Is(err, wire.ErrShort):
			if held == 0 {
				f.partial = append(f.partial, run...)
			}
			stream.Discard(len(run))
		case err != nil:
			return false, err
		case n < held:
			f.partial = f.partial[n:held] // the parser only looked ahead
			return true, nil
		default:
			f.partial = nil
			stream.Discard(n - held)
			return true, nil
		}
	}
	return false, nil
}

// message returns the next message, or nil if it has not arrived whole.
func (f *framer) message(stream *transport.EventStream, parse func([]byte) (wire.Message, int, error)) (m wire.Message, err error) {
	_, err = f.next(stream, func(b []byte) (n int, err error) {
		m, n, err = parse(b)
		return n, err
	})
	return m, err
}

// idle reports whether the stream is between two frames.
func (f *framer) idle() bool { return len(f.partial) == 0 }
