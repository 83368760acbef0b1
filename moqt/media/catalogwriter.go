package media

import (
	"fmt"
	"time"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/transport"
)

// catalogInterval is how often a catalog is repeated, for players that
// subscribe to it without fetching.
const catalogInterval = 2 * time.Second

// A catalogWriter publishes a catalog, each time in a new group.
type catalogWriter struct {
	loop    *transport.Loop
	track   *moqt.Track
	current catalog
	repeat  *transport.Timer

	// reissue says that the next subscriber is the first since an announcement.
	reissue         bool
	wanted, stopped bool
}

func newCatalogWriter(loop *transport.Loop, ns moqt.Namespace, c catalog) *catalogWriter {
	w := &catalogWriter{loop: loop, current: c}
	w.track = moqt.NewTrack(loop, moqt.FullName{Namespace: ns, Name: catalogName}, moqt.TrackConfig{OnSubscribers: w.subscribed})
	w.repeat = loop.NewTimer(w.writeAgain)
	return w
}

// subscribed sends the catalog anew to the first subscriber in a session. That
// may be a relay whose own subscribers remain from an earlier session or run, and
// who would not fetch it again.
func (w *catalogWriter) subscribed(subscribers int) {
	was := w.wanted
	switch w.wanted = subscribers > 0 && !w.stopped; {
	case !w.wanted:
		w.repeat.Stop()
	case w.reissue:
		w.reissue = false
		w.writeAgain()
	case !was:
		w.repeat.Reset(w.loop.Now().Add(catalogInterval))
	}
}

func (w *catalogWriter) writeAgain() {
	if w.track.Backlog() < maxCatalogSize {
		_ = w.write() // the same has been written before
	}
	w.repeat.Reset(w.loop.Now().Add(catalogInterval))
}

func (w *catalogWriter) write() error {
	payload := w.current.encode()
	if len(payload) > maxCatalogSize {
		return fmt.Errorf("the tracks' headers make a catalog of over %d MiB", maxCatalogSize>>20)
	}
	group := uint64(max(w.loop.Now().UnixMilli(), 0))
	if info := w.track.Info(); info.HasLargest {
		group = max(group, info.Largest.Group+1)
	}
	subgroup := w.track.OpenSubgroup(moqt.Subgroup{Group: group, Priority: catalogPriority, EndOfGroup: true})
	defer subgroup.Close()
	return subgroup.Write(moqt.Object{Payload: payload})
}

// stop ends the repetition.
func (w *catalogWriter) stop() {
	w.stopped = true
	w.repeat.Stop()
}

// end publishes the last catalog. The media has arrived by then, so what becomes of this is no error.
func (w *catalogWriter) end(done func()) {
	w.current = finalCatalog()
	_ = w.write()
	w.track.End(moqt.DoneTrackEnded, "", func(error) { done() })
}
