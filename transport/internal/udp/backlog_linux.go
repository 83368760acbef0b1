package udp

import "github.com/plait-quic/plait/transport/internal/dgram"

// A backlog takes the batch that met a full buffer, and what little a loop
// sends to a socket that it knows to be congested.
const (
	backlogBytes    = 1 << 19
	backlogMessages = 4 * dgram.MaxMessages
)

// A backlog holds copies of messages until their socket is writable. Its room
// comes back when it has drained.
type backlog struct {
	buf      []byte
	messages []dgram.Message
}

func (b *backlog) waiting() bool { return len(b.messages) > 0 }

// add returns how many datagrams did not fit.
func (b *backlog) add(msgs []dgram.Message) (dropped int) {
	if b.buf == nil {
		b.buf = make([]byte, 0, backlogBytes)
	}
	for _, m := range msgs {
		start := len(b.buf)
		if len(b.messages) == backlogMessages || start+len(m.Data) > backlogBytes {
			dropped += m.Count()
			continue
		}
		b.buf = append(b.buf, m.Data...)
		m.Data = b.buf[start:]
		b.messages = append(b.messages, m)
	}
	return dropped
}

// keep drops all but rest, the unsent end of the messages.
func (b *backlog) keep(rest []dgram.Message) {
	b.messages = b.messages[:copy(b.messages, rest)]
	if len(rest) == 0 {
		b.buf = b.buf[:0]
	}
}
