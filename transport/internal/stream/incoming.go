package stream

import (
	"github.com/plait-quic/plait/transport/internal/rangeset"
	"github.com/plait-quic/plait/transport/internal/ring"
)

// incoming puts received bytes in order. Each lands once, where it belongs in a
// sparse run of pages, so memory is bounded by the flow-control window however
// the peer cuts and repeats its frames.
type incoming struct {
	pages ring.Queue[*page] // from the one with the byte at read; nil where empty
	got   rangeset.Set
	read  uint64
}

func (in *incoming) put(offset uint64, data []byte) {
	end := offset + uint64(len(data))
	if prefix := in.got.Prefix(); end <= prefix || len(data) == 0 {
		return
	} else if offset < prefix {
		offset, data = prefix, data[prefix-offset:]
	}
	in.got.Add(offset, end)
	for i := int(offset/mediumPage - in.read/mediumPage); len(data) > 0; i++ {
		for in.pages.Len() <= i {
			in.pages.Push(nil)
		}
		slot := in.pages.At(i)
		if *slot == nil {
			*slot = newPage(mediumPage)
		}
		n := copy((*slot).b[offset%mediumPage:], data)
		offset, data = offset+uint64(n), data[n:]
	}
}

// gaps counts the holes in what has arrived.
func (in *incoming) gaps() int {
	if in.got.Prefix() > 0 {
		return len(in.got) - 1
	}
	return len(in.got)
}

// peek returns the next run of unread bytes below limit.
func (in *incoming) peek(limit uint64) []byte {
	limit = min(limit, in.got.Prefix())
	if limit <= in.read {
		return nil
	}
	b := (*in.pages.At(0)).b[in.read%mediumPage:]
	return b[:min(uint64(len(b)), limit-in.read)]
}

func (in *incoming) discard(n int) {
	first := in.read / mediumPage
	in.read += uint64(n)
	for range in.read/mediumPage - first {
		in.pages.Pop().free()
	}
	if len(in.got) == 1 && in.got[0].End == in.read {
		in.free()
	}
}

func (in *incoming) free() {
	for in.pages.Len() > 0 {
		in.pages.Pop().free()
	}
}
