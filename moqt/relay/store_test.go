package relay_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/moqt/internal/moqttest"
	"github.com/plait-quic/plait/moqt/relay"
)

// The publisher keeps nothing, so a fetch gets only what the relay does.
func TestLoopsShareOneCache(t *testing.T) {
	moqttest.Once(t)
	const size = 400_000
	w := newWorld(t, 16, &relay.Config{CacheSize: size})
	p, viewer := w.connect(), w.connect()
	var names []moqt.FullName
	cached := func(name moqt.FullName) bool {
		sink := viewer.Fetch(t, name, upTo(0))
		w.Await("the fetch", sink.Ended.Came)
		return len(sink.Objects) == 1
	}
	for i := range 12 {
		name := moqttest.Name(strconv.Itoa(i))
		source := p.NewSource(t, name, moqt.TrackConfig{CacheSize: -1})
		p.Do(func() { p.Publish(source.Track, moqt.RequestHandler{}) })
		source.WriteGroup(0, 1, size*3/10) // five times an equal share
		w.RunFor(time.Second)
		names = append(names, name)
		for age := range min(len(names), 4) {
			if got := cached(names[i-age]); got != (age < 3) {
				t.Fatalf("after track %d, track %d is cached: %v", i, i-age, got)
			}
		}
		if used := w.relay.Stats().CacheBytes; used > size {
			t.Fatalf("%d bytes are cached", used)
		}
	}
}
