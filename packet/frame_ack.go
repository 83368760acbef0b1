package packet

// A Range is the packet numbers from Smallest to Largest, inclusive.
type Range struct{ Smallest, Largest uint64 }

// ECNCounts are the totals of marked packets that a receiver has seen.
type ECNCounts struct{ ECT0, ECT1, CE uint64 }

// Ack is an ACK or a PATH_ACK frame.
// https://www.rfc-editor.org/rfc/rfc9000#section-19.3
type Ack struct {
	// Multipath makes it a PATH_ACK. An ACK is about path 0.
	Multipath bool
	Path      uint64
	// Delay is in microseconds, scaled down by the sender's ack_delay_exponent.
	Delay uint64
	// Ranges are at least one, descending, with gaps between them.
	Ranges []Range
	HasECN bool
	ECN    ECNCounts
}

// Append implements [Frame].
func (f *Ack) Append(b []byte) []byte {
	if f.Multipath {
		b = appendFrame(b, TypePathAck.plus(f.HasECN), f.Path)
	} else {
		b = appendFrame(b, TypeAck.plus(f.HasECN))
	}
	above := f.Ranges[0]
	b = appendVarints(b, above.Largest, f.Delay, uint64(len(f.Ranges)-1), above.Largest-above.Smallest)
	for _, r := range f.Ranges[1:] {
		b = appendVarints(b, above.Smallest-r.Largest-2, r.Largest-r.Smallest)
		above = r
	}
	if f.HasECN {
		b = appendVarints(b, f.ECN.ECT0, f.ECN.ECT1, f.ECN.CE)
	}
	return b
}

func (f *Ack) parse(c *cursor, t FrameType) {
	*f = Ack{Multipath: t.Multipath(), HasECN: t&1 != 0, Ranges: f.Ranges[:0]}
	if f.Multipath {
		f.Path = c.varint()
	}
	largest := c.varint()
	f.Delay = c.varint()
	for more := c.varint(); !c.bad; more-- {
		length := c.varint()
		c.require(length <= largest)
		smallest := largest - length
		f.Ranges = append(f.Ranges, Range{smallest, largest})
		if more == 0 {
			break
		}
		gap := c.varint() + 2
		c.require(gap <= smallest)
		largest = smallest - gap
	}
	if f.HasECN {
		f.ECN = ECNCounts{c.varint(), c.varint(), c.varint()}
	}
}

// AckFrequency is an ACK_FREQUENCY frame.
// https://datatracker.ietf.org/doc/html/draft-ietf-quic-ack-frequency#section-4
type AckFrequency struct {
	Sequence uint64
	// Threshold is how many ack-eliciting packets may go unacknowledged.
	Threshold uint64
	// MaxDelay is in microseconds.
	MaxDelay   uint64
	Reordering uint64
}

// Append implements [Frame].
func (f *AckFrequency) Append(b []byte) []byte {
	return appendFrame(b, TypeAckFrequency, f.Sequence, f.Threshold, f.MaxDelay, f.Reordering)
}

// ImmediateAck is an IMMEDIATE_ACK frame.
type ImmediateAck struct{}

// Append implements [Frame].
func (*ImmediateAck) Append(b []byte) []byte { return appendFrame(b, TypeImmediateAck) }
