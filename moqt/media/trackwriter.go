package media

import (
	"time"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/moqt/media/internal/container"
)

// Publisher priorities; lower goes first. A track's layers share one, so that
// MoQT's own order holds: an older group first, and in it the lower layer.
const (
	catalogPriority = 0
	audioPriority   = 64
	videoPriority   = 128
)

const (
	// loneGroupDuration is the length of a group where there is no video to follow,
	// or the video has had no frame for leadSilence.
	loneGroupDuration = time.Second
	leadSilence       = 15 * time.Second
)

// A trackWriter numbers one track's frames and writes them to its subgroups.
type trackWriter struct {
	name   string
	info   container.Track
	track  *moqt.Track
	layers Layers
	lead   *trackWriter // the video whose groups this track follows, if any

	subscribers int
	// dropping says that a live source's frames are left out, up to a keyframe.
	dropping bool
	lag      lagMeter

	next       moqt.Location
	groupStart time.Duration
	latest     time.Duration // the last frame's time
	leadGroup  uint64        // the lead's, when this group began
	subgroups  [maxLayers]*moqt.SubgroupWriter
}

func (w *trackWriter) write(f timedFrame) (Frame, error) {
	if w.next.Object > 0 && w.startsGroup(f) {
		if err := w.endGroup(); err != nil {
			return Frame{}, err
		}
	}
	if w.next.Object == 0 {
		if w.groupStart = f.time; w.lead != nil {
			w.leadGroup = w.lead.next.Group
		}
	}
	at := w.next
	w.latest = f.time
	w.lag.written += len(f.Data) + entryCost
	properties := w.layers.metadata(w.info.Role, f.Key, at.Object).Properties()
	if w.info.Packaging == container.LOC {
		properties = properties.WithUint(propertyTimestamp, uint64(f.Ticks))
	}
	err := w.subgroup(w.layers.of(at.Object)).Write(moqt.Object{ID: at.Object, Properties: properties, Payload: f.Data})
	w.next.Object++
	return Frame{Track: w.name, Group: at.Group, ID: at.Object, Type: frameType(w.info.Role, f.Key), Time: f.time, Size: len(f.Data)}, err
}

// startsGroup lets other tracks begin their groups with the video's, so that a
// late subscriber starts them all at about the same time.
func (w *trackWriter) startsGroup(f timedFrame) bool {
	switch {
	case !f.Key || w.info.Role == container.Video:
		return f.Key
	case w.lead != nil && w.lead.next.Group != w.leadGroup:
		return true
	case w.lead != nil && f.time-w.lead.latest < leadSilence:
		return false
	default:
		return f.time-w.groupStart >= loneGroupDuration
	}
}

func (w *trackWriter) subgroup(layer int) *moqt.SubgroupWriter {
	if w.subgroups[layer] == nil {
		priority := uint8(videoPriority)
		if w.info.Role != container.Video {
			priority = audioPriority
		}
		w.subgroups[layer] = w.track.OpenSubgroup(moqt.Subgroup{Group: w.next.Group, ID: uint64(layer), Priority: priority})
	}
	return w.subgroups[layer]
}

// endGroup tells subscribers how many objects the group had, since no one
// stream shows it, and closes its subgroups.
func (w *trackWriter) endGroup() error {
	if w.next.Object == 0 {
		return nil
	}
	err := w.subgroup(0).Write(moqt.Object{ID: w.next.Object, Status: moqt.StatusEndOfGroup})
	for _, subgroup := range w.subgroups {
		if subgroup != nil {
			subgroup.Close()
		}
	}
	clear(w.subgroups[:])
	w.next = moqt.Location{Group: w.next.Group + 1}
	return err
}
