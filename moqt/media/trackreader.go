package media

import (
	"fmt"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/moqt/media/internal/container"
)

// A trackReader is a Subscriber's subscription to one media track.
type trackReader struct {
	owner      *Subscriber
	index      int
	name       string
	info       container.Track
	firstGroup *uint64 // if the catalog names it

	subscription *moqt.Subscription // nil once it has ended
	accepted     bool
	joinedAt     moqt.TrackInfo
	sequencer    sequencer
}

func newTrackReader(s *Subscriber, index int, name moqt.FullName, info container.Track, firstGroup *uint64) *trackReader {
	r := &trackReader{owner: s, index: index, name: name.Name, info: info, firstGroup: firstGroup}
	r.sequencer.emit = func(at moqt.Location, f timedFrame) {
		fresh, missing := s.admit(index, at)
		if missing != nil {
			r.sequencer.skip(*missing)
		}
		if !fresh {
			return
		}
		f.arrived = s.now()
		s.ordered.push(f)
		notify(s.cfg.OnFrame, r.describe(at, f))
	}
	r.sequencer.skip = func(missing moqt.Location) {
		if s.cfg.OnSkip != nil {
			s.cfg.OnSkip(r.name, missing)
		}
	}
	r.subscription = s.session.Subscribe(name, moqt.SubscribeOptions{Join: 1}, moqt.TrackHandler{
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
			r.owner.finish(fmt.Errorf("track %.40q, group %d, object %d: %w", r.name, o.Group, o.ID, err))
			return
		}
		notify(r.owner.cfg.OnArrival, r.describe(o.Location(), f))
	}
	if !r.owner.heard.IsZero() {
		r.owner.heard = r.owner.now()
	}
	r.sequencer.add(o, f, r.owner.now())
	r.owner.step()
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
	err := r.owner.muxer.Unpack(&f)
	return timedFrame{Frame: f, time: r.info.Time(f.Ticks)}, err
}

func (r *trackReader) onSubgroupEnd(subgroup moqt.Subgroup, err error) {
	if r.subscription != nil {
		r.sequencer.endSubgroup(subgroup, err == nil, r.owner.now())
		r.owner.step()
	}
}

func (r *trackReader) onJoined(err error) {
	if r.subscription != nil && r.joinedAt.HasLargest {
		r.sequencer.joined(r.joinedAt.Largest, err == nil)
		r.owner.step()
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
