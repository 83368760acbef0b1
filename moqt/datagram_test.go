package moqt_test

import (
	"slices"
	"testing"
	"time"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/moqt/internal/moqttest"
	"github.com/plait-quic/plait/transport/netsim"
)

// burst writes datagrams, none of which can leave before the last is written.
func (p *pair) burst(source *moqttest.Source, locations []moqt.Location) {
	p.server.Do(func() {
		for _, at := range locations {
			if err := source.Track.WriteDatagram(moqttest.Object(at.Group, at.Object, 100)); err != nil {
				p.T.Error(err)
			}
		}
	})
}

func TestDatagramsFollowGroupOrder(t *testing.T) {
	for _, order := range []moqt.GroupOrder{moqt.Ascending, moqt.Descending} {
		p := newPair(t, pairConfig{link: slowLink})
		source, sink := p.subscribed(audio, moqt.TrackConfig{}, moqt.SubscribeOptions{Order: order})
		all := moqttest.Grid(0, 2, 50)
		p.burst(source, all)
		p.finish(source, sink)
		// The transport has had the first few before the others are written.
		want := all
		if order == moqt.Descending {
			want = slices.Concat(all[:16], all[100:], all[50:100], all[16:50])
		}
		if got := sink.Arrivals(); !slices.Equal(got, want) {
			t.Errorf("order %d: got %v", order, got)
		}
	}
}

func TestDescendingDatagramsLoseTheOldestAndShareTheLink(t *testing.T) {
	p := newPair(t, pairConfig{link: slowLink})
	newest := moqt.SubscribeOptions{Order: moqt.Descending}
	a, sinkA := p.subscribed(audio, moqt.TrackConfig{}, newest)
	b, sinkB := p.subscribed(video, moqt.TrackConfig{}, newest)
	p.burst(a, moqttest.Grid(0, 19, 100))
	p.burst(b, moqttest.Grid(1000, 1019, 100))
	if p.Await("some of one", sinkA.Has(500)); len(sinkB.Objects) < 250 {
		t.Errorf("the other has %d objects meanwhile", len(sinkB.Objects))
	}
	p.finish(a, sinkA)
	if got := sinkA.Arrivals(); got[16].Group != 19 || got[len(got)-1].Group != 9 {
		t.Errorf("%d objects, with %v first and %v last of those that waited", len(got), got[16], got[len(got)-1])
	}
}

func TestStaleGroupsOfDescendingOrderLeaveNoBacklog(t *testing.T) {
	crawl := netsim.LinkConfig{Rate: netsim.Mbit / 4, RTT: 20 * time.Millisecond}
	p := newPair(t, pairConfig{link: crawl, server: &moqt.Config{MaxBacklog: 100_000}})
	source, sink := p.subscribed(video, moqt.TrackConfig{}, moqt.SubscribeOptions{Order: moqt.Descending, SubgroupTimeout: 500 * time.Millisecond})
	for group := range uint64(300) {
		source.WriteGroup(group, 2, 3000)
		p.RunFor(100 * time.Millisecond)
	}
	if p.finish(source, sink); sink.Ended.Err != nil || len(sink.Objects) == 0 || len(sink.Objects) > 400 {
		t.Errorf("ended with %v after %d objects", sink.Ended.Err, len(sink.Objects))
	}
}
