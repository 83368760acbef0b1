package stage

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/netsim"
)

// A trial is a Trial under way.
type trial struct {
	*Trial
	timeline *timeline
	links    []*link

	mu       sync.Mutex
	logs     []*flowLog // the flows, without the rivals
	rivals   []*flowLog
	failures []error
	// The server's end of the connection that is sampled.
	conn   *transport.EventConn
	server *server

	paths []transport.PathInfo // scratch
}

// A link is a path's, with what the trial has sent on it.
type link struct {
	*netsim.Link
	outages  []netsim.Span
	passed   int // outages that ended before the last snapshot
	measured [2]atomic.Int64
	total    atomic.Int64 // to the client, since the start
}

func (r *run) newTrial(spec *Trial) *trial {
	t := &trial{Trial: spec, timeline: &r.timeline}
	bottlenecks := map[string]*netsim.Link{}
	for _, config := range spec.Bottlenecks {
		bottlenecks[config.Name] = r.newLink(config)
	}
	for _, p := range spec.Paths {
		p.Link.Via = bottlenecks[p.Via]
		l := &link{Link: r.newLink(p.Link)}
		r.bed.withLinks(func() {
			l.outages = l.Outages(r.Duration)
			if p.Link.Via != nil {
				l.outages = append(l.outages, p.Link.Via.Outages(r.Duration)...)
				slices.SortStableFunc(l.outages, func(a, b netsim.Span) int { return cmp.Compare(a.Start, b.Start) })
			}
			l.Filter(netsim.Up, func(d *netsim.Datagram) bool { return r.tap(l, netsim.Up, d.To.Port(), d.Size()) })
			l.Filter(netsim.Down, func(d *netsim.Datagram) bool { return r.tap(l, netsim.Down, d.From.Port(), d.Size()) })
		})
		t.links = append(t.links, l)
	}
	for _, flow := range spec.Flows {
		if flow.Kind != Video || r.Media == nil {
			t.logs = append(t.logs, newFlowLog(flow, &r.timeline))
		}
	}
	return t
}

// newLink moves a link's periodic outages from the plan's clock to the testbed's.
func (r *run) newLink(config netsim.LinkConfig) *netsim.Link {
	config.Outages = slices.Clone(config.Outages)
	for i := range config.Outages {
		config.Outages[i].Offset += r.clockShift()
	}
	return r.bed.newLink(config)
}

// tap counts a datagram as it enters a link, whatever becomes of it there.
func (r *run) tap(l *link, dir netsim.Direction, serverPort uint16, size int) bool {
	now := r.bed.elapsed()
	if now < 0 || r.rivals != nil && serverPort == r.rivals.addr.Port() {
		return true
	}
	if dir == netsim.Down {
		l.total.Add(int64(size))
	}
	if r.timeline.measures(now) {
		l.measured[dir].Add(int64(size))
	}
	return true
}

// flows returns the logs of the trial's own flows that match.
func (t *trial) flows(match func(*flowLog) bool) []*flowLog {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(t.logs), func(l *flowLog) bool { return !match(l) })
}

func anyFlow(*flowLog) bool   { return true }
func isVideo(l *flowLog) bool { return l.Kind == Video }

// track returns the log of a video track. A media file's appear as it plays.
func (t *trial) track(name string, create bool) *flowLog {
	t.mu.Lock()
	defer t.mu.Unlock()
	if i := slices.IndexFunc(t.logs, func(l *flowLog) bool { return isVideo(l) && l.Name == name }); i >= 0 {
		return t.logs[i]
	}
	if !create {
		return nil
	}
	t.logs = append(t.logs, newFlowLog(Flow{Name: name, Kind: Video}, t.timeline))
	return t.logs[len(t.logs)-1]
}

// fail notes an error, if it is one, that ended something early.
func (t *trial) fail(what string, err error) {
	if err != nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.failures = append(t.failures, fmt.Errorf("%s: %w", what, err))
	}
}

// watch makes conn the connection whose paths are sampled.
func (t *trial) watch(s *server, conn *transport.EventConn) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.server, t.conn = s, conn
}

func (t *trial) snapshot(now time.Duration) Snapshot {
	s := Snapshot{Paths: make([]PathSample, len(t.links))}
	for i, l := range t.links {
		for l.passed < len(l.outages) && l.outages[l.passed].End <= now-Tick {
			l.passed++
		}
		s.Paths[i] = PathSample{Bytes: l.total.Load(), Outage: l.passed < len(l.outages) && l.outages[l.passed].Start <= now}
	}
	for _, l := range t.flows(anyFlow) {
		usable, worst := l.progress()
		s.Usable, s.Worst = s.Usable+usable, max(s.Worst, worst)
	}
	t.mu.Lock()
	server, conn := t.server, t.conn
	t.mu.Unlock()
	if conn == nil {
		return s
	}
	server.loop().Do(func() { t.paths = conn.AppendPaths(t.paths[:0]) })
	for _, info := range t.paths {
		if p := server.find(info.Remote); p != nil {
			s.Paths[p.index].Window, s.Paths[p.index].RTT = info.Window, info.RTT
		}
	}
	return s
}

func (t *trial) drained() bool {
	return !slices.ContainsFunc(append(t.flows(anyFlow), t.rivals...), func(l *flowLog) bool { return !l.drained() })
}

func (t *trial) outcome() Outcome {
	o := Outcome{End: t.timeline.end()}
	for _, l := range t.links {
		o.Paths = append(o.Paths, PathOutcome{Down: l.measured[netsim.Down].Load(), Up: l.measured[netsim.Up].Load(), Outages: l.outages})
	}
	for _, l := range append(t.flows(anyFlow), t.rivals...) {
		o.Flows = append(o.Flows, l.result())
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	o.Failures = slices.Clone(t.failures)
	return o
}
