package momq

import "github.com/plait-quic/plait/scheduler"

// keyObjectID is the metadata key that an affinity resolves against.
const keyObjectID = "object_id"

// historySize is the number of messages whose path the transport remembers.
const historySize = 1024

// A history remembers which message carried each of a session's latest objects.
// It keeps digests, so that its size does not depend on a publisher's names.
type history struct {
	digests  [historySize]uint64
	messages [historySize]scheduler.MessageID
	count    uint64
}

// digest is FNV-1a from a start that depends on the track and the group. A
// publisher that contrives a collision only misplaces an object.
func digest(track, group uint64, objectID []byte) uint64 {
	h := track*0x9e3779b97f4a7c15 + group*0xbf58476d1ce4e5b9
	for _, c := range objectID {
		h = (h ^ uint64(c)) * 0x100000001b3
	}
	return h
}

func (h *history) record(digest uint64, message scheduler.MessageID) {
	i := h.count % historySize
	h.digests[i], h.messages[i] = digest, message
	h.count++
}

// find returns zero for an unknown object. It searches from the newest, since
// most objects refer to one just before them.
func (h *history) find(digest uint64) scheduler.MessageID {
	for back := range min(h.count, historySize) {
		if i := (h.count - 1 - back) % historySize; h.digests[i] == digest {
			return h.messages[i]
		}
	}
	return 0
}
