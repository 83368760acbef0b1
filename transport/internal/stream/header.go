package stream

import "github.com/plait-quic/plait/scheduler"

// MaxHeader holds two integers, and lies within any page.
const MaxHeader = 16

// WriteHeader queues the bytes that tell the peer whose the stream is. They are
// ordinary bytes if there are too many, or others came first.
func (s *Stream) WriteHeader(p []byte) error {
	if s.send.end == 0 && len(p) <= MaxHeader {
		s.send.header = uint8(len(p))
	}
	return s.Write(p)
}

// messageStart returns where the next message begins. The first takes the header
// along, since it is of no use to the peer without.
func (w *sendHalf) messageStart() uint64 {
	if w.end == uint64(w.header) && w.next == 0 {
		return 0
	}
	return w.end
}

// resetAfterHeader is Reset for a stream with a header, past which reliable counts.
func (s *Stream) resetAfterHeader(code, reliable uint64) {
	w, header := &s.send, uint64(s.send.header)
	switch {
	case reliable > 0:
		s.abort(&Error{Code: code}, header+reliable)
	case !s.set.peerResetsAt || min(w.limit, w.next+s.set.Credit()) < header:
		// A peer that gives no credit must not be able to keep the stream alive.
		s.abort(&Error{Code: code}, 0)
	case !w.done:
		s.abort(&Error{Code: code}, header)
		w.keepOnlyHeader()
		s.SetClass(scheduler.Control) // at the rank that starved the stream it would never leave
	}
}

func (w *sendHalf) keepOnlyHeader() {
	for range w.chunks.Len() {
		if c := w.chunks.Pop(); c.offset == 0 {
			w.chunks.Push(c)
		} else {
			c.page.free()
		}
	}
	for w.cursor = 0; w.messages.Len() > 0; {
		w.messages.Drop()
	}
}
