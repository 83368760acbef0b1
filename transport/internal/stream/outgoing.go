package stream

import (
	"github.com/plait-quic/plait/transport/internal/rangeset"
	"github.com/plait-quic/plait/transport/internal/ring"
)

// A chunk is a run of a stream's bytes, in a page or in the writer's own memory.
type chunk struct {
	offset uint64
	data   []byte
	page   *page
}

func (c *chunk) end() uint64 { return c.offset + uint64(len(c.data)) }

// outgoing holds written bytes until they are acknowledged, and knows which of
// them are to be sent.
type outgoing struct {
	chunks ring.Queue[chunk]
	cursor int // the chunk last read

	next, end   uint64 // the bytes between them have never been sent
	acked, lost rangeset.Set
}

func (o *outgoing) write(p []byte) {
	for len(p) > 0 {
		if o.chunks.Len() == 0 || o.chunks.Back().page == nil || len(o.chunks.Back().data) == cap(o.chunks.Back().data) {
			pg := newPage(len(p))
			o.chunks.Push(chunk{o.end, pg.b[:0], pg})
		}
		c := o.chunks.Back()
		n := min(len(p), cap(c.data)-len(c.data))
		c.data, p = append(c.data, p[:n]...), p[n:]
		o.end += uint64(n)
	}
}

// adopt appends data without copying it. The page that holds it, if any, is
// freed in time.
func (o *outgoing) adopt(data []byte, pg *page) {
	if len(data) == 0 {
		pg.free()
		return
	}
	o.chunks.Push(chunk{o.end, data, pg})
	o.end += uint64(len(data))
}

// take appends n bytes from offset to b, and counts them as sent.
func (o *outgoing) take(b []byte, offset uint64, n int) []byte {
	end := offset + uint64(n)
	if offset == o.next {
		o.next = end
	} else {
		o.lost.Remove(offset, end)
	}
	return o.appendTo(b, offset, end)
}

func (o *outgoing) appendTo(b []byte, offset, end uint64) []byte {
	for offset < end {
		c := o.chunkAt(offset)
		part := c.data[offset-c.offset : min(end, c.end())-c.offset]
		b, offset = append(b, part...), offset+uint64(len(part))
	}
	return b
}

func (o *outgoing) chunkAt(offset uint64) *chunk {
	for i := o.cursor; i < min(o.cursor+2, o.chunks.Len()); i++ {
		if c := o.chunks.At(i); c.offset <= offset && offset < c.end() {
			o.cursor = i
			return c
		}
	}
	o.cursor = o.chunks.Search(func(c *chunk) bool { return c.end() > offset })
	return o.chunks.At(o.cursor)
}

func (o *outgoing) onAcked(start, end uint64) {
	o.acked.Add(start, end)
	if len(o.lost) > 0 {
		o.lost.Remove(start, end)
	}
	for prefix := o.acked.Prefix(); o.chunks.Len() > 0 && o.chunks.At(0).end() <= prefix; {
		o.chunks.Pop().page.free()
		o.cursor = max(o.cursor-1, 0)
	}
}

// onLost queues the bytes again that no other packet has delivered.
func (o *outgoing) onLost(start, end uint64) {
	for _, r := range o.acked[o.acked.After(start):] {
		if r.Start >= end {
			break
		}
		if start < r.Start {
			o.lost.Add(start, r.Start)
		}
		start = r.End
	}
	if start < end {
		o.lost.Add(start, end)
	}
}

// pending returns the next bytes to send: lost ones first.
func (o *outgoing) pending() rangeset.Range {
	if len(o.lost) > 0 {
		return o.lost[0]
	}
	return rangeset.Range{Start: o.next, End: o.end}
}

func (o *outgoing) free() {
	for o.chunks.Len() > 0 {
		o.chunks.Pop().page.free()
	}
	o.cursor, o.lost = 0, nil
}
