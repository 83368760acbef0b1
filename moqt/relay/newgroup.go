package relay

import "github.com/plait-quic/plait/moqt"

// A groupRequest is a hub's NEW_GROUP_REQUEST, which stands for those of all its subscribers.
// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-new-group-request-parameter
type groupRequest struct {
	// wanted has the request go into each SUBSCRIBE, until the track is live.
	wanted bool
	// One that was sent is outstanding until the track reaches the group.
	sent  bool
	group uint64
}

func nextGroup(info moqt.TrackInfo) uint64 {
	if !info.HasLargest {
		return 0
	}
	return info.Largest.Group + 1
}

func (e *edge) requestGroup() {
	group := nextGroup(e.track.Info())
	e.home.loop.Post(func() { e.hub.requestGroup(group) })
}

// requestGroup asks the publishers for a group, unless it has begun or been asked for.
func (h *hub) requestGroup(group uint64) {
	request := groupRequest{sent: true, group: nextGroup(h.info)}
	if !h.live || group < request.group || h.newGroup == request {
		return
	}
	h.newGroup = request
	for _, src := range h.sources {
		src.do(func(sub *moqt.Subscription) { sub.Update(moqt.SubscribeOptions{NewGroup: true}) })
	}
}
