package media

import (
	"fmt"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/moqt/media/internal/container"
)

// A trackReader is a reception's subscription to one media track.
type trackReader struct {
	owner      *reception
	index      int
	name       string
	info       container.Track
	firstGroup *uint64 // if the catalog names it

	subscription *moqt.Subscription // nil once it has ended
	accepted     bool
	flowing      bool // it has emitted a frame, or its past is known to have none
	joinedAt     moqt.TrackInfo
	sequencer    sequencer
}

func newTrackReader(owner *reception, index int, name moqt.FullName, info container.Track, firstGroup *uint64) *trackReader {
	r := &trackReader{owner: owner, index: index, name: name.Name, info: info, firstGroup: firstGroup}
	r.sequencer.emit = func(at moqt.Location, f timedFrame) {
		r.flowing = true
		fresh, missing := owner.output.admit(index, at)
		if missing != nil {
			r.sequencer.skip(*missing)
		}
		if !fresh {
			return
		}
		f.arrived = owner.now()
		owner.output.queue.push(f)
		notify(owner.cfg.OnFrame, r.describe(at, f))
	}
	r.sequencer.skip = func(missing moqt.Location) {
		if owner.output.noteSkip(index, missing) && owner.cfg.OnSkip != nil {
			owner.cfg.OnSkip(r.name, missing)
		}
	}
	r.subscription = owner.session.Subscribe(name, moqt.SubscribeOptions{Join: 1}, moqt.TrackHandler{
		OnAccept:      r.onAccept,
		OnObject:      r.onObject,
		OnSubgroupEnd: r.onSubgroupEnd,
		OnJoined:      r.onJoined,
		OnEnd:         r.onEnd,
	})
	return r
}

func (r *trackReader) describe(at moqt.Location, f timedFrame) Frame {
	return Frame{Track: r.name, Group: at.Group, ID: at.Object, Type: frameType(r.info.Role, f.Key), Time: f.time, Size: len(f.Data)}
}

// joining reports whether the track may have a frame from before the subscription on its way.
func (r *trackReader) joining() bool {
	return r.subscription != nil && isContinuous(r.info.Role) && (!r.accepted || r.joinedAt.HasLargest && !r.flowing)
}

// missedKeyframes reports whether the track is video that is joined after its first group.
func (r *trackReader) missedKeyframes() bool {
	return isVideo(r.info) && r.joinedAt.HasLargest && (r.firstGroup == nil || r.joinedAt.Largest.Group != *r.firstGroup)
}

func (r *trackReader) onAccept(info moqt.TrackInfo) {
	if r.subscription == nil {
		return
	}
	r.accepted, r.joinedAt = true, info
	if info.HasLargest {
		r.sequencer.startAt(info.Largest.Group)
	} else if r.firstGroup != nil {
		r.sequencer.startAt(*r.firstGroup)
	}
	r.owner.trackAccepted()
}

func (r *trackReader) onObject(o moqt.Object) {
	if r.subscription == nil {
		return
	}
	var f timedFrame
	if o.Status == moqt.StatusNormal {
		var err error
		if f, err = r.unpack(o); err != nil {
			r.owner.failed(fmt.Errorf("track %.40q, group %d, object %d: %w", r.name, o.Group, o.ID, err))
			return
		}
		notify(r.owner.cfg.OnArrival, r.describe(o.Location(), f))
	}
	if !r.owner.heard.IsZero() {
		r.owner.heard = r.owner.now()
	}
	r.sequencer.add(o, f, r.owner.now())
	r.owner.progressed()
}

func (r *trackReader) unpack(o moqt.Object) (timedFrame, error) {
	ticks, ok := o.Properties.Uint(propertyTimestamp)
	if !ok {
		ticks, _ = o.Properties.Uint(propertyOldTimestamp)
	}
	f := container.Frame{Track: r.index, Key: o.ID == 0, Ticks: int64(ticks), Data: o.Payload}
	if typ, ok := o.Properties.Metadata().Lookup(keyFrameType); ok {
		f.Key = string(typ) != frameType(container.Video, false)
	}
	err := r.owner.output.muxer.Unpack(&f)
	return timedFrame{Frame: f, time: r.info.Time(f.Ticks)}, err
}

func (r *trackReader) onSubgroupEnd(subgroup moqt.Subgroup, err error) {
	if r.subscription != nil {
		r.sequencer.endSubgroup(subgroup, err == nil, r.owner.now())
		r.owner.progressed()
	}
}

func (r *trackReader) onJoined(err error) {
	if r.subscription != nil && r.joinedAt.HasLargest {
		r.flowing = true
		r.sequencer.joined(r.joinedAt.Largest, err == nil)
		r.owner.progressed()
	}
}

func (r *trackReader) onEnd(err error) {
	if r.subscription != nil {
		r.subscription = nil
		r.sequencer.finish()
		r.owner.trackEnded(r, err)
	}
}

func (r *trackReader) cancel() {
	if subscription := r.subscription; subscription != nil {
		r.subscription = nil
		subscription.Cancel()
	}
}
