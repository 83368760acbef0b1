package sendq

import (
	"time"

	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport/internal/ring"
)

// historySize is how many messages back an affinity can reach.
const historySize = 1024

// A Receipt tells what became of a message whose directive asked for a report.
type Receipt struct {
	ID scheduler.MessageID
	// FirstSent is when its first byte left, on Path. It is zero if none did.
	FirstSent time.Time
	Path      scheduler.PathID
	// Acked is when the last of its bytes was acknowledged.
	Acked time.Time
	// Lost reports that it was given up instead: its stream was reset, or it was
	// a datagram that expired or was declared lost.
	Lost bool
}

// History numbers a connection's messages, remembers the paths of the latest,
// and collects their receipts.
type History struct {
	last     scheduler.MessageID
	paths    ring.Queue[OptionalPath] // ends with last's
	Receipts ring.Queue[Receipt]
}

// NewMessage returns the next ID.
func (h *History) NewMessage() scheduler.MessageID {
	if h.paths.Len() == historySize {
		h.paths.Drop()
	}
	h.paths.Push(0)
	h.last++
	return h.last
}

// Place records the path of a message.
func (h *History) Place(id scheduler.MessageID, path scheduler.PathID) {
	if slot := h.slot(id); slot != nil {
		*slot = On(path)
	}
}

// Path returns the path of a message, if it has one and is remembered.
func (h *History) Path(id scheduler.MessageID) OptionalPath {
	if slot := h.slot(id); slot != nil {
		return *slot
	}
	return 0
}

func (h *History) slot(id scheduler.MessageID) *OptionalPath {
	if id > h.last || h.last-id >= scheduler.MessageID(h.paths.Len()) {
		return nil
	}
	return h.paths.At(h.paths.Len() - 1 - int(h.last-id))
}
