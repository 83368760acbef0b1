package relay_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/moqt/internal/moqttest"
)

// BenchmarkFanOut sends video-sized objects through the relay. The time includes
// the subscribers and the simulator; a profile tells them apart.
func BenchmarkFanOut(b *testing.B) {
	for _, subscribers := range []int{50, 500} {
		b.Run(fmt.Sprint(subscribers), func(b *testing.B) {
			w := newWorld(b, 1, nil)
			p, source := w.publisher(moqt.TrackConfig{CacheSize: -1})
			accepted, received := 0, 0
			for range subscribers {
				peer := w.connect()
				peer.Do(func() {
					peer.Session.Subscribe(video, patient, moqt.TrackHandler{
						OnAccept: func(moqt.TrackInfo) { accepted++ }, OnObject: func(moqt.Object) { received++ },
					})
				})
			}
			w.Await("the subscribers", func() bool { return accepted == subscribers })
			o, sent := moqttest.Object(0, 0, 2666), 0
			var writer *moqt.SubgroupWriter
			for b.Loop() {
				if o.ID = uint64(sent % 150); o.ID == 0 {
					writer = source.OpenSubgroup(moqt.Subgroup{Group: uint64(sent / 150)})
				}
				if source.Write(writer, o); o.ID == 149 {
					p.Do(writer.Close)
				}
				sent++
				w.RunFor(33 * time.Millisecond)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(sent*subscribers), "ns/delivery")
			w.Await("every object", func() bool { return received == sent*subscribers })
		})
	}
}
