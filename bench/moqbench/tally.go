package moqbench

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// maxReasons bounds the failures listed, whose words the relay may choose.
const maxReasons = 10

// A tally gathers the shards' figures. It travels from loop to loop, and keeps
// nothing that they go on to change.
type tally struct {
	run      *run
	tracks   []trackTally
	feeds    map[*feed]*feedTally
	failed   int
	failures []Failure
	late     time.Duration
}

type trackTally struct {
	TrackReport
	total, actual, rate                       mean
	delta, publisherVariance, receiveVariance pool
}

// A feedTally joins a sender to its receivers, which may be on other loops.
type feedTally struct {
	sent, subscriptions int64
	first               time.Duration
	origin              pool
}

// A pool sums up many series.
type pool struct {
	all, latest mean
	utmost      time.Duration
}

func (p *pool) add(s series) {
	if s.n > 0 {
		p.all.add(s.sum, s.n)
		p.latest.add(milliseconds(s.latest), 1)
		p.utmost = max(p.utmost, s.utmost)
	}
}

type mean struct{ sum, n float64 }

func (m *mean) add(sum float64, n int) { m.sum, m.n = m.sum+sum, m.n+float64(n) }

func (m *mean) value() float64 { return round(m.sum / max(m.n, 1)) }

func round(x float64) float64 { return math.Round(x*1000) / 1000 }

func newTally(r *run) *tally {
	return &tally{run: r, tracks: make([]trackTally, len(r.config.Profile.Tracks)), feeds: map[*feed]*feedTally{}}
}

func (t *tally) feed(f *feed) *feedTally {
	if t.feeds[f] == nil {
		t.feeds[f] = new(feedTally)
	}
	return t.feeds[f]
}

func (t *tally) add(s *shard) {
	for _, c := range s.clients {
		for _, sender := range c.senders {
			t.addSender(sender)
		}
		for _, receiver := range c.receivers {
			t.addReceiver(receiver)
		}
		if err := c.verdict(); err != nil && len(c.receivers) > 0 {
			t.failed++
			t.addFailure(err.Error())
		} else if err != nil {
			t.addFailure("the publisher: " + err.Error())
		}
	}
}

func (t *tally) addFailure(reason string) {
	find := func(f Failure) bool { return f.Reason == reason }
	if len(t.failures) >= maxReasons && !slices.ContainsFunc(t.failures, find) {
		reason = "other reasons"
	}
	if i := slices.IndexFunc(t.failures, find); i >= 0 {
		t.failures[i].Clients++
	} else {
		t.failures = append(t.failures, Failure{Reason: reason, Clients: 1})
	}
}

func (t *tally) addSender(s *sender) {
	if s.sent == 0 {
		return
	}
	track, feed := &t.tracks[s.index], t.feed(s.feed)
	feed.sent, feed.first = int64(s.sent), s.first.Sub(t.run.epoch)
	track.ObjectsSent += feed.sent
	track.GroupsSent += int64(s.groups(s.sent))
	track.total.add(float64(s.last.Sub(s.first).Milliseconds()), 1)
	t.late = max(t.late, s.late)
}

func (t *tally) addReceiver(r *receiver) {
	track, feed := &t.tracks[r.index], t.feed(r.feed)
	feed.subscriptions++
	feed.origin.add(r.origin)
	track.Subscriptions++
	track.ObjectsReceived += int64(r.objects.count)
	track.GroupsReceived += int64(r.groups.count)
	track.DuplicateObjects += int64(r.duplicates)
	track.DamagedObjects += int64(r.damaged)
	track.delta.add(r.delta)
	track.publisherVariance.add(r.publisherVariance)
	track.receiveVariance.add(r.receiveVariance)
	if actual := r.last - r.first; actual > 0 {
		track.actual.add(milliseconds(actual), 1)
		track.rate.add(8*float64(r.bytes)/actual.Seconds(), 1)
	}
}

// report runs on the first loop.
func (t *tally) report() *Report {
	r, config := t.run, &t.run.config
	slices.SortStableFunc(t.failures, func(a, b Failure) int { return cmp.Compare(b.Clients, a.Clients) })
	report := &Report{
		Profile:           config.Profile.Name,
		Subscribers:       config.Subscribers + config.Meetings*config.Size,
		Meetings:          config.Meetings,
		Size:              config.Size,
		FailedSubscribers: t.failed,
		Failures:          t.failures,
		Seconds:           round(r.loop.Now().Sub(r.began).Seconds()),
		Interrupted:       r.cutShort,
		Generator:         Generator{CPUPercent: r.meter.generatorCPU, MaxLateness: round(milliseconds(t.late))},
		Relay:             r.meter.relayUsage,
	}
	for i := range t.tracks {
		report.Tracks = append(report.Tracks, t.trackReport(i))
	}
	return report
}

func (t *tally) trackReport(index int) TrackReport {
	sums, track := &t.tracks[index], &t.run.config.Profile.Tracks[index]
	var (
		expected int64
		latency  pool
	)
	for f, feed := range t.feeds {
		if f.index != index {
			continue
		}
		// The publisher's own count holds for a subscriber that missed COMPLETION too.
		expected += feed.sent * feed.subscriptions
		if origins := feed.origin.all; origins.n > 0 && feed.sent > 0 {
			latency.all.add(origins.sum-origins.n*milliseconds(feed.first), int(origins.n))
			latency.utmost = max(latency.utmost, feed.origin.utmost-feed.first)
		}
	}
	r := sums.TrackReport
	r.Name, r.LostObjects = track.Title, max(expected-r.ObjectsReceived, 0)
	r.TotalDuration, r.ActualDuration = sums.total.value(), sums.actual.value()
	r.ReceiveDelta, r.AverageDelta, r.MaxDelta = sums.delta.latest.value(), sums.delta.all.value(), round(milliseconds(sums.delta.utmost))
	r.PublisherVariance, r.AveragePublisherVariance = sums.publisherVariance.latest.value(), sums.publisherVariance.all.value()
	r.ReceiveVariance, r.AverageReceiveVariance = sums.receiveVariance.latest.value(), sums.receiveVariance.all.value()
	r.AverageLatency, r.MaxLatency = latency.all.value(), round(milliseconds(latency.utmost))
	r.AverageBitsPerSecond, r.ExpectedBitsPerSecond = math.Round(sums.rate.value()), math.Round(track.bitsPerSecond())
	return r
}
