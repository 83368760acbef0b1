package daemon

import (
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport"
)

// scrapeBatch is how many sessions a scrape reads before it lets their loop go on.
const scrapeBatch = 128

// A label is one of the operator's. The zero value stands for the paths that have none.
type label struct{ key, value string }

type traffic struct{ bytesSent, bytesReceived, packetsSent, packetsLost int64 }

func (t traffic) plus(sign int64, u traffic) traffic {
	return traffic{
		t.bytesSent + sign*u.bytesSent, t.bytesReceived + sign*u.bytesReceived,
		t.packetsSent + sign*u.packetsSent, t.packetsLost + sign*u.packetsLost,
	}
}

// A reading sums the paths that have one label.
type reading struct {
	traffic          // of closed paths too
	active, degraded int
	rtt              time.Duration // summed over the active ones
}

// A pathMeter sums traffic by the labels that the operator gives to addresses.
// It never looks at a path's own labels, which a subscriber can change. It
// reads the transport's counters when asked and when a path changes, and so
// adds no work to a packet.
type pathMeter struct {
	policy *atomic.Pointer[pathPolicy]
	loops  map[*transport.Loop]*loopMeter
}

// A loopMeter is used on its loop.
type loopMeter struct {
	sessions map[*sessionMeter]bool
	totals   map[label]traffic
}

type sessionMeter struct {
	meter *pathMeter
	loop  *loopMeter
	conn  *transport.EventConn
	paths map[scheduler.PathID]meteredPath
}

type meteredPath struct {
	labels  []label
	counted traffic
}

func newPathMeter(loops []*transport.Loop, policy *atomic.Pointer[pathPolicy]) *pathMeter {
	m := &pathMeter{policy, map[*transport.Loop]*loopMeter{}}
	for _, loop := range loops {
		m.loops[loop] = &loopMeter{map[*sessionMeter]bool{}, map[label]traffic{}}
	}
	return m
}

func (m *pathMeter) extension(session *moqt.Session) moqt.Extension {
	s := &sessionMeter{meter: m, loop: m.loops[session.Loop()], paths: map[scheduler.PathID]meteredPath{}}
	return moqt.Extension{
		OnStart: func(uint64) {
			s.conn, s.loop.sessions[s] = session.Conn(), true
			for _, path := range s.conn.AppendPaths(nil) {
				s.count(path)
			}
		},
		OnPath: func(path transport.PathInfo) { s.count(path) },
		OnClose: func() {
			for _, path := range s.conn.Stats().Paths {
				if _, uncounted := s.paths[path.ID]; uncounted {
					s.count(path)
				}
			}
			delete(s.loop.sessions, s)
		},
	}
}

// count credits what a path has carried since it was last counted to the labels
// that it had then, and returns those that it has now.
func (s *sessionMeter) count(info transport.PathInfo) []label {
	now := meteredPath{
		labelsOf(s.meter.policy.Load().classify(info.Local, info.Remote)),
		traffic{info.BytesSent, info.BytesReceived, info.PacketsSent, info.PacketsLost},
	}
	before, known := s.paths[info.ID]
	if !known {
		before.labels = now.labels
	}
	for _, l := range before.labels {
		s.loop.totals[l] = s.loop.totals[l].plus(1, now.counted.plus(-1, before.counted))
	}
	if s.paths[info.ID] = now; info.State == transport.PathClosed {
		delete(s.paths, info.ID)
	}
	return now.labels
}

func labelsOf(class *pathClass) (labels []label) {
	if len(class.labels) == 0 {
		return []label{{}}
	}
	for key, value := range class.labels {
		labels = append(labels, label{key, value})
	}
	return labels
}

// read has a reading for each label, used or not. It must not be called on a loop.
func (m *pathMeter) read() map[label]reading {
	readings := map[label]reading{}
	for _, class := range m.policy.Load().classes {
		for _, l := range labelsOf(&class) {
			readings[l] = reading{}
		}
	}
	for loop, meter := range m.loops {
		var sessions []*sessionMeter
		loop.Do(func() { sessions = slices.Collect(maps.Keys(meter.sessions)) })
		for batch := range slices.Chunk(sessions, scrapeBatch) {
			loop.Do(func() {
				for _, s := range batch {
					if meter.sessions[s] {
						s.read(readings)
					}
				}
			})
		}
		loop.Do(func() {
			for l, total := range meter.totals {
				r := readings[l]
				r.traffic = r.plus(1, total)
				readings[l] = r
			}
		})
	}
	return readings
}

func (s *sessionMeter) read(readings map[label]reading) {
	for _, path := range s.conn.AppendPaths(nil) {
		for _, l := range s.count(path) {
			r := readings[l]
			switch path.State {
			case transport.PathActive:
				r.active++
				r.rtt += path.RTT
			case transport.PathDegraded:
				r.degraded++
			}
			readings[l] = r
		}
	}
}
