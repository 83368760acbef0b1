package stage

import (
	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/moqt/media"
	"github.com/plait-quic/plait/transport"
)

// recording is the programme of a media file. Each of its tracks is a flow, and
// the run ends with the file.
type recording struct{ *run }

func (r recording) publish(loop *transport.Loop, connect func(func(moqt.FullName) *moqt.Track) (*moqt.Session, error)) error {
	tl := &r.timeline
	last := tl.late // when the latest frame was due
	publisher := media.NewPublisher(loop, r.Media, media.PublisherConfig{
		Namespace: namespace,
		Manual:    true,
		OnFrame: func(f media.Frame) {
			if last = tl.since(loop); last >= tl.end() {
				return
			}
			for _, t := range r.trials {
				t.track(f.Track, true).addFrame(locationOf(f), last, f.Type == "IDR")
			}
		},
		OnDone: func(err error) {
			r.publisherFailed(err)
			tl.endBy(last + 1)
		},
	})
	session, err := connect(publisher.Track)
	if err != nil {
		return err
	}
	publisher.Announce(session)
	loop.NewTimer(publisher.Start).Reset(tl.start.Add(tl.late))
	r.atEnd = func() { loop.Do(publisher.Stop) }
	return nil
}

func locationOf(f media.Frame) moqt.Location { return moqt.Location{Group: f.Group, Object: f.ID} }

func (r recording) subscribe(t *trial, session *moqt.Session) {
	withItem := func(record func(log *flowLog, i, size int)) func(media.Frame) {
		return func(f media.Frame) {
			if log := t.track(f.Track, false); log != nil {
				if i, ok := log.frame(locationOf(f)); ok {
					record(log, i, f.Size)
				}
			}
		}
	}
	media.Subscribe(session, media.SubscriberConfig{
		Namespace: namespace,
		OnArrival: withItem(func(log *flowLog, i, size int) { log.arrived(i, size, r.timeline.since(session.Loop())) }),
		OnFrame:   withItem(func(log *flowLog, i, _ int) { log.becameUsable(i, r.timeline.since(session.Loop())) }),
		OnDone:    func(err error) { t.fail("the subscriber", err) },
	})
}
