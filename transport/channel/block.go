package channel

import (
	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport/fec"
)

// A block is the code's, with what has become of its symbols.
type block struct {
	fec.Block
	// directive is for repair: that of the most urgent source, with the latest deadline.
	directive scheduler.Directive
	// spent marks the symbols that have arrived or are on their way.
	spent           [fec.MaxSymbols]bool
	last            int // the index sent last
	owed, unsettled int
	queued          bool // for repair
}

func (b *block) reset(number uint64) {
	*b = block{Block: b.Block}
	b.Reset(number)
}

// add takes a source symbol that is about to be sent, and returns its index.
func (b *block) add(data []byte, d scheduler.Directive) int {
	index := b.Len()
	_ = b.Add(data) // a fragment fits, and the block is open
	old, deadline := b.directive, d.Deadline
	if index > 0 && !deadline.IsZero() && (old.Deadline.IsZero() || old.Deadline.After(deadline)) {
		deadline = old.Deadline
	}
	class, oldClass := d.Class.Effective(), old.Class.Effective()
	if index == 0 || class < oldClass || class == oldClass && d.Priority > old.Priority {
		b.directive = d
	}
	b.directive.Deadline, b.directive.Affinity = deadline, 0
	return b.spend(index)
}

// nextRepair returns the index of a symbol that the peer lacks. That is a fresh
// one until the code runs out, and from then on one that was lost. There always
// is one, since repair is owed only up front or for a loss.
func (b *block) nextRepair() int {
	b.owed--
	index := (b.last + 1) % fec.MaxSymbols
	for b.spent[index] {
		index = (index + 1) % fec.MaxSymbols
	}
	return b.spend(index)
}

func (b *block) spend(index int) int {
	b.spent[index], b.last = true, index
	b.unsettled++
	return index
}

func (b *block) settle(index int, lost bool) {
	b.spent[index] = !lost
	b.unsettled--
}
