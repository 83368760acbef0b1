package relay_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/moqt/internal/moqttest"
	"github.com/plait-quic/plait/moqt/relay"
	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/netsim"
)

var seeds = flag.Uint64("seeds", 4, "runs of TestRandomTraffic per draft")

// A crowd is peers that publish, subscribe, fetch and leave at random.
type crowd struct {
	*world
	sites   []*site // members join any of them
	rand    *rand.Rand
	members []*member
	sinks   []*moqttest.Sink
	fetches []*moqttest.Sink
	// All publishers write the same objects, and next is the one that is due.
	next moqt.Location
	// Only one peer ever publishes, unless several may.
	several, published bool
}

type member struct {
	*moqttest.Peer
	source  *moqttest.Source
	writers map[uint64]*moqt.SubgroupWriter // by subgroup, in the current group
	cancels []func()
}

func (c *crowd) join() *member {
	link := netsim.LinkConfig{
		Rate: pick(c, netsim.Mbit, 20*netsim.Mbit), RTT: pick(c, time.Millisecond, 30*time.Millisecond, 200*time.Millisecond),
		Loss: pick(c, 0, 0.02, 0.1), Reorder: 0.05, ReorderDelay: 10 * time.Millisecond,
	}
	config := &moqt.Config{Transport: &transport.Config{MaxUniStreams: pick(c, 4, 100)}}
	m := &member{Peer: pick(c, c.sites...).Connect(link, config, moqt.Handler{OnPublish: func(sub *moqt.Subscription) {
		sink := moqttest.NewSink(c.T)
		c.sinks = append(c.sinks, sink)
		sub.Accept(c.options(), sink.Handler())
	}})}
	c.members = append(c.members, m)
	return m
}

func pick[T any](c *crowd, choices ...T) T { return choices[c.rand.IntN(len(choices))] }

func (c *crowd) options() moqt.SubscribeOptions {
	return moqt.SubscribeOptions{
		Wait: pick(c, 0, time.Second, time.Hour), Join: c.rand.IntN(3), Paused: c.rand.IntN(8) == 0,
		Order: pick(c, 0, moqt.Descending), Priority: pick[uint8](c, 0, 1), Filter: pick(c, moqt.Filter{}, moqt.FromNextGroup()),
		ObjectTimeout: pick(c, 0, 0, 50*time.Millisecond), SubgroupTimeout: pick(c, 0, 0, 100*time.Millisecond),
	}
}

// publish has every publisher write the next object, in two pieces.
func (c *crowd) publish() {
	at := c.next
	o := moqttest.Object(at.Group, at.Object, []int{9000, 0, 300, 2000}[at.Object%4])
	for _, m := range c.members {
		if m.source == nil {
			continue
		}
		id := at.Object % 2
		if m.writers[id] == nil {
			m.writers[id] = m.source.OpenSubgroup(moqt.Subgroup{Group: at.Group, ID: id, Resumed: at.Object > 1})
		}
		first, second := moqttest.Halves(o)
		if m.source.Write(m.writers[id], first); len(o.Payload) > 0 {
			c.RunFor(time.Millisecond)
			m.source.Write(m.writers[id], second)
		}
	}
	if c.next.Object++; c.next.Object < 6 {
		return
	}
	c.next = moqt.Location{Group: at.Group + 1}
	for _, m := range c.members {
		for id := range uint64(2) {
			if w := m.writers[id]; w != nil {
				m.Do(pick(c, w.Close, w.Close, func() { w.Reset(moqt.ResetCanceled) }))
			}
		}
		clear(m.writers)
	}
}

func (c *crowd) act(m *member) {
	switch c.rand.IntN(12) {
	case 0, 1, 2:
		sink := m.Subscribe(c.T, video, c.options())
		c.sinks = append(c.sinks, sink)
		m.cancels = append(m.cancels, sink.Subscription.Cancel, func() { sink.Subscription.Update(c.options()) })
	case 3:
		options := upTo(c.next.Group)
		options.Start.Group, options.Order = c.rand.Uint64N(c.next.Group+1), pick(c, 0, moqt.Descending)
		c.fetches = append(c.fetches, m.Fetch(c.T, video, options))
	case 4, 5:
		if m.source == nil && (c.several || !c.published) {
			c.published = true
			m.source, m.writers = m.NewSource(c.T, video, moqt.TrackConfig{}), map[uint64]*moqt.SubgroupWriter{}
			m.Do(pick(c,
				func() {
					m.cancels = append(m.cancels, m.PublishNamespace(video.Namespace, moqt.RequestHandler{}).Cancel)
				},
				func() { m.cancels = append(m.cancels, m.Publish(m.source.Track, moqt.RequestHandler{}).Cancel) }))
		}
	case 6:
		m.Do(func() {
			m.cancels = append(m.cancels, m.SubscribeTracks(nil, moqt.PrefixHandler{}).Cancel, m.SubscribeNamespace(nil, moqt.PrefixHandler{}).Cancel)
		})
	case 7, 8, 9:
		if len(m.cancels) > 0 {
			m.Do(pick(c, m.cancels...))
		}
	case 10:
		if m.source != nil && c.several {
			m.source.End()
			m.source, m.writers = nil, nil
		}
	case 11:
		m.Do(func() { m.Close(moqt.SessionNoError, "") })
		c.members = slices.DeleteFunc(c.members, func(other *member) bool { return other == m })
		c.join()
	}
}

// Whatever well-behaved peers do, no session fails, every object is what was
// published, every request ends, and the relays, whether one, a tree or a mesh,
// are left with nothing.
func TestRandomTraffic(t *testing.T) {
	for seed := range *seeds {
		seed += uint64(slices.Index(moqt.Drafts(), draft())) * *seeds
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			c := &crowd{rand: rand.New(rand.NewPCG(seed, 0)), several: seed%2 == 0}
			c.sites = newSites(t, 1+int(seed%3), pick(c, 1, 3))
			c.world = c.sites[0].world
			mesh := pick(c, false, true)
			for i, s := range c.sites {
				s.config = relay.Config{CacheSize: pick(c, 60_000, 0), Session: &moqt.Config{MaxBacklog: pick(c, 50_000, 0)}}
				if mesh {
					s.start(c.sites...)
				} else {
					s.start(c.sites[:i]...)
				}
			}
			for range 4 {
				c.join()
			}
			for range 100 {
				c.publish()
				c.act(pick(c, c.members...))
				c.RunFor(pick(c, 0, time.Millisecond, 20*time.Millisecond, 200*time.Millisecond))
			}
			for _, m := range c.members {
				if m.source != nil {
					m.source.End()
				}
			}
			c.Await("the end of every fetch and accepted subscription", func() bool {
				return !slices.ContainsFunc(c.fetches, func(s *moqttest.Sink) bool { return !s.Ended.Done }) &&
					!slices.ContainsFunc(c.sinks, func(s *moqttest.Sink) bool { return s.Accepted && !s.Ended.Done })
			})
			for _, m := range c.members {
				if m.Closed.Done {
					t.Errorf("a session ended with %v", m.Closed.Err)
				}
				m.Do(func() { m.Close(moqt.SessionNoError, "") })
			}
			for _, at := range c.sites {
				c.Await("an empty relay", func() bool {
					s := at.relay.Stats()
					return s.Namespaces+s.Tracks+s.Subscriptions+s.CacheBytes == 0
				})
			}
			c.Await("no sessions but the relays' own", func() bool {
				var others int64
				for _, at := range c.sites {
					others += at.relay.Stats().Sessions - at.relay.Stats().Upstreams
				}
				return others == 0
			})
			for _, sink := range slices.Concat(c.sinks, c.fetches) {
				got := slices.SortedFunc(slices.Values(sink.Arrivals()), moqt.Location.Compare)
				// A publisher that the relay learns of late may repeat another's objects.
				if !sink.Ended.Done || !c.several && len(slices.Compact(got)) != len(sink.Objects) {
					t.Errorf("a request got %v, and its end is %+v", sink.Arrivals(), sink.Ended)
				}
			}
		})
	}
}
