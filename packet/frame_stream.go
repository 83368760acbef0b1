package packet

// MaxStreamCount is the most streams of one kind that a connection can have.
const MaxStreamCount = 1 << 60

const (
	streamFin    = 0x01
	streamLength = 0x02
	streamOffset = 0x04
)

// Stream is a STREAM frame.
// https://www.rfc-editor.org/rfc/rfc9000#section-19.8
type Stream struct {
	ID, Offset uint64
	Data       []byte
	Fin        bool
	// Last leaves out the length, for a frame that ends its packet.
	Last bool
}

// Append implements [Frame].
func (f *Stream) Append(b []byte) []byte {
	return append(f.AppendHeader(b, len(f.Data)), f.Data...)
}

// AppendHeader appends the frame up to its data, which is to be size bytes.
func (f *Stream) AppendHeader(b []byte, size int) []byte {
	at := len(b)
	b = AppendVarint(append(b, byte(TypeStream.plus(f.Fin))), f.ID)
	if f.Offset != 0 {
		b[at] |= streamOffset
		b = AppendVarint(b, f.Offset)
	}
	if !f.Last {
		b[at] |= streamLength
		b = AppendVarint(b, uint64(size))
	}
	return b
}

// Overhead returns the size of the frame's header without a length.
func (f *Stream) Overhead() int {
	if f.Offset == 0 {
		return 1 + VarintLen(f.ID)
	}
	return 1 + VarintLen(f.ID) + VarintLen(f.Offset)
}

func (f *Stream) parse(c *cursor, t FrameType) {
	f.ID, f.Offset = c.varint(), 0
	f.Fin, f.Last = t&streamFin != 0, t&streamLength == 0
	if t&streamOffset != 0 {
		f.Offset = c.varint()
	}
	if f.Last {
		f.Data = c.remainder()
	} else {
		f.Data = c.prefixed()
	}
	c.require(f.Offset+uint64(len(f.Data)) <= MaxVarint)
}

// ResetStream is a RESET_STREAM frame or, with a ReliableSize, RESET_STREAM_AT.
// https://datatracker.ietf.org/doc/html/draft-ietf-quic-reliable-stream-reset#section-4
type ResetStream struct{ ID, Code, FinalSize, ReliableSize uint64 }

// Append implements [Frame].
func (f *ResetStream) Append(b []byte) []byte {
	if f.ReliableSize > 0 {
		return appendFrame(b, TypeResetStreamAt, f.ID, f.Code, f.FinalSize, f.ReliableSize)
	}
	return appendFrame(b, TypeResetStream, f.ID, f.Code, f.FinalSize)
}

// StopSending is a STOP_SENDING frame.
type StopSending struct{ ID, Code uint64 }

// Append implements [Frame].
func (f *StopSending) Append(b []byte) []byte { return appendFrame(b, TypeStopSending, f.ID, f.Code) }

// MaxData is a MAX_DATA frame.
type MaxData struct{ Max uint64 }

// Append implements [Frame].
func (f *MaxData) Append(b []byte) []byte { return appendFrame(b, TypeMaxData, f.Max) }

// MaxStreamData is a MAX_STREAM_DATA frame.
type MaxStreamData struct{ ID, Max uint64 }

// Append implements [Frame].
func (f *MaxStreamData) Append(b []byte) []byte {
	return appendFrame(b, TypeMaxStreamData, f.ID, f.Max)
}

// MaxStreams is a MAX_STREAMS frame.
type MaxStreams struct {
	Uni bool
	Max uint64
}

// Append implements [Frame].
func (f *MaxStreams) Append(b []byte) []byte {
	return appendFrame(b, TypeMaxStreams.plus(f.Uni), f.Max)
}

// DataBlocked is a DATA_BLOCKED frame.
type DataBlocked struct{ Max uint64 }

// Append implements [Frame].
func (f *DataBlocked) Append(b []byte) []byte { return appendFrame(b, TypeDataBlocked, f.Max) }

// StreamDataBlocked is a STREAM_DATA_BLOCKED frame.
type StreamDataBlocked struct{ ID, Max uint64 }

// Append implements [Frame].
func (f *StreamDataBlocked) Append(b []byte) []byte {
	return appendFrame(b, TypeStreamDataBlocked, f.ID, f.Max)
}

// StreamsBlocked is a STREAMS_BLOCKED frame.
type StreamsBlocked struct {
	Uni bool
	Max uint64
}

// Append implements [Frame].
func (f *StreamsBlocked) Append(b []byte) []byte {
	return appendFrame(b, TypeStreamsBlocked.plus(f.Uni), f.Max)
}
