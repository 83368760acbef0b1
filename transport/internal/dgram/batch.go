package dgram

const (
	// MaxSize is the largest datagram that a batch takes.
	MaxSize = 9000
	// MaxMessages is the most messages in a batch.
	MaxMessages = 64

	// One message fits an IP packet and the segment limit of older kernels.
	maxMessageSize = 65000
	maxSegments    = 64

	// A batch stays in the processor's cache between encryption and the
	// kernel's copy.
	batchSize = 4 * maxMessageSize
	// headroom lets a writer overrun a datagram before it measures and backs out.
	headroom = 2 * MaxSize
)

// A Batch collects datagrams for one system call. They are written in place,
// and neighbours of one size and route join one [Message].
type Batch struct {
	buf      []byte
	messages []Message
}

// NewBatch returns an empty batch.
func NewBatch() *Batch {
	return &Batch{
		buf:      make([]byte, 0, batchSize+headroom),
		messages: make([]Message, 0, MaxMessages),
	}
}

// Full reports whether the batch must be sent before it takes another datagram.
func (b *Batch) Full() bool {
	return len(b.buf) >= batchSize || len(b.messages) == MaxMessages
}

// Next returns the empty space for the next datagram. The batch must not be full.
func (b *Batch) Next() []byte { return b.buf[len(b.buf):] }

// Commit adds the size bytes that were written at [Batch.Next].
func (b *Batch) Commit(route *Route, ecn ECN, size int) {
	start := len(b.buf)
	b.buf = b.buf[:start+size]
	if n := len(b.messages); n > 0 && b.messages[n-1].takes(route, ecn, size) {
		m := &b.messages[n-1]
		m.Data = m.Data[:len(m.Data)+size]
		return
	}
	b.messages = append(b.messages, Message{Route: *route, ECN: ecn, Segment: size, Data: b.buf[start:]})
}

func (m *Message) takes(route *Route, ecn ECN, size int) bool {
	return size <= m.Segment && len(m.Data)%m.Segment == 0 &&
		len(m.Data)+size <= min(maxMessageSize, maxSegments*m.Segment) &&
		ecn == m.ECN && *route == m.Route
}

// Messages returns the contents, which are valid until [Batch.Reset].
func (b *Batch) Messages() []Message { return b.messages }

// Reset empties the batch.
func (b *Batch) Reset() { b.buf, b.messages = b.buf[:0], b.messages[:0] }
