package stage

import (
	"strconv"
	"time"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/transport"
)

// The stream of the MoMQ paper's table 4: 1080p SVC at 50 frames a second, in
// groups of one second, with three temporal layers in the pattern 0, 2, 1, 2.
const (
	frameInterval  = 20 * time.Millisecond
	framesPerGroup = 50
	layers         = 3
	keyframeSize   = 230_000
	// framePriority is the publisher's. The layers go in the order of their subgroups.
	framePriority = 128
)

// An svcFrame is a frame's number in the stream.
type svcFrame int

func (f svcFrame) id() int { return int(f) % framesPerGroup }

func (f svcFrame) location() moqt.Location {
	return moqt.Location{Group: uint64(f / framesPerGroup), Object: uint64(f.id())}
}

func (f svcFrame) isKey() bool { return f.id() == 0 }
func (f svcFrame) layer() int  { return [...]int{0, 2, 1, 2}[f.id()%4] }

// reference returns the frame that a P-frame is predicted from: the latest of a
// lower layer, or of the base layer.
func (f svcFrame) reference() svcFrame { return f - 4>>f.layer() }

func (f svcFrame) endsLayer() bool {
	return f.id()+[layers]int{4, 4, 2}[f.layer()] >= framesPerGroup
}

func (f svcFrame) size() int {
	if f.isKey() {
		return keyframeSize
	}
	return [layers]int{15_000, 10_000, 8_000}[f.layer()]
}

func (f svcFrame) object() moqt.Object {
	metadata := moqt.Metadata(nil).Add("temporal_layer", strconv.Itoa(f.layer())).Add("object_id", strconv.Itoa(f.id()))
	if f.isKey() {
		metadata = metadata.Add("frame_type", "IDR")
	} else {
		metadata = metadata.Add("frame_type", "P").Add("depends_on", strconv.Itoa(f.reference().id()))
	}
	return moqt.Object{ID: uint64(f.id()), Properties: metadata.Properties(), Payload: payload(int64(f), f.size())}
}

// svc is the programme of one such stream for each video flow.
type svc struct{ *run }

func (s svc) publish(loop *transport.Loop, connect func(func(moqt.FullName) *moqt.Track) (*moqt.Session, error)) error {
	tracks := map[string]*moqt.Track{}
	for _, log := range s.trials[0].flows(isVideo) {
		track := moqt.NewTrack(loop, moqt.FullName{Namespace: namespace, Name: log.Name}, moqt.TrackConfig{CacheSize: -1})
		tracks[log.Name] = track
		encoder := &svcEncoder{run: s.run, name: log.Name, track: track}
		s.timeline.every(loop, frameInterval, encoder.emit)
	}
	session, err := connect(func(name moqt.FullName) *moqt.Track { return tracks[name.Name] })
	if err == nil {
		session.PublishNamespace(namespace, moqt.RequestHandler{OnEnd: s.publisherFailed})
	}
	return err
}

type svcEncoder struct {
	run       *run
	name      string
	track     *moqt.Track
	next      svcFrame
	subgroups [layers]*moqt.SubgroupWriter
}

func (e *svcEncoder) emit(due time.Duration) {
	f := e.next
	e.next++
	for _, t := range e.run.trials {
		t.track(e.name, false).addFrame(f.location(), due, f.isKey())
	}
	subgroup := &e.subgroups[f.layer()]
	if *subgroup == nil {
		*subgroup = e.track.OpenSubgroup(moqt.Subgroup{
			Group: f.location().Group, ID: uint64(f.layer()), Priority: framePriority,
			EndOfGroup: f.layer() == svcFrame(framesPerGroup-1).layer(),
		})
	}
	e.run.publisherFailed((*subgroup).Write(f.object()))
	if f.endsLayer() {
		(*subgroup).Close()
		*subgroup = nil
	}
}

func (s svc) subscribe(t *trial, session *moqt.Session) {
	for _, log := range t.flows(isVideo) {
		session.Subscribe(moqt.FullName{Namespace: namespace, Name: log.Name}, moqt.SubscribeOptions{Wait: subscribeWait}, moqt.TrackHandler{
			OnObject: func(o moqt.Object) {
				i, ok := log.frame(o.Location())
				switch f := svcFrame(i); {
				case o.Status != moqt.StatusNormal:
				case ok && len(o.Payload) == f.size() && isPayload(int64(f), o.Payload):
					decode(log, f, s.timeline.since(session.Loop()))
				default:
					t.fail(log.Name, errCorrupt)
				}
			},
			OnEnd: func(err error) { t.fail(log.Name, err) },
		})
	}
}

// decode records a frame's arrival, and the frames that it makes decodable.
func decode(log *flowLog, arrived svcFrame, now time.Duration) {
	log.arrived(int(arrived), arrived.size(), now)
	end := min(svcFrame(log.count()), arrived+svcFrame(framesPerGroup-arrived.id()))
	for f := arrived; f < end; f++ {
		if log.item(int(f)).Arrived != Never && (f.isKey() || log.item(int(f.reference())).Usable != Never) {
			log.becameUsable(int(f), now)
		}
	}
}
