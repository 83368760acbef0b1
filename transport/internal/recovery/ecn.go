package recovery

import (
	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/transport/internal/dgram"
)

// ecnTestPackets are marked before a path has shown that it can take marks.
const ecnTestPackets = 10

// An ecnValidator finds out whether a path carries ECN marks faithfully.
// https://www.rfc-editor.org/rfc/rfc9000#section-13.4.2
type ecnValidator struct {
	capable, failed bool
	tested, lost    int32
	counts          packet.ECNCounts // the peer's latest
}

func (v *ecnValidator) codepoint() dgram.ECN {
	if !v.failed && (v.capable || v.tested < ecnTestPackets) {
		return dgram.ECT0
	}
	return dgram.NotECT
}

func (v *ecnValidator) onSent() {
	if !v.capable {
		v.tested++
	}
}

func (v *ecnValidator) onLost() {
	if !v.capable {
		v.lost++
		v.failed = v.failed || v.lost >= ecnTestPackets
	}
}

// onAck checks the counts of a frame that newly acknowledges so many marked
// packets, out of sent in all, and returns how many more met congestion.
func (v *ecnValidator) onAck(f *packet.Ack, acked, sent uint64) (congested int) {
	old, got := v.counts, f.ECN
	if f.HasECN {
		v.counts = got
	}
	if v.failed || !f.HasECN && acked == 0 {
		return 0
	}
	if got.ECT1 > 0 || got.ECT0 < old.ECT0 || got.CE < old.CE || got.ECT0+got.CE > sent ||
		got.ECT0-old.ECT0+got.CE-old.CE < acked {
		v.failed = true
		return 0
	}
	// A path that marks everything looks the same as one that mangles the field.
	v.capable = v.capable || acked > 0 && got.ECT0 > old.ECT0
	if !v.capable {
		return 0
	}
	return int(got.CE - old.CE)
}
