package stage

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/transport/channel"
)

// A timeline is the times of a run that its flows share.
type timeline struct {
	start        time.Time
	late, warmup time.Duration
	stop         atomic.Int64 // when the flows stop sending, which an interruption brings forward
}

func (tl *timeline) end() time.Duration { return time.Duration(tl.stop.Load()) }

func (tl *timeline) endBy(end time.Duration) {
	for old := tl.end(); end < old && !tl.stop.CompareAndSwap(int64(old), int64(end)); {
		old = tl.end()
	}
}

func (tl *timeline) measures(at time.Duration) bool { return at >= tl.warmup && at < tl.end() }

// A flowLog records what becomes of one flow. On sockets the sender and the
// receiver write to it from different goroutines.
type flowLog struct {
	Flow
	timeline *timeline

	mu      sync.Mutex
	outcome FlowOutcome
	frames  map[moqt.Location]int // the items of a video
	// waiting counts what has yet to happen to the measured items: each is to
	// become usable, and a frame to be acknowledged too.
	waiting int
	usable  int
	worst   time.Duration

	// The offsets of a bulk flow.
	written, warm, read int64
	// warmed is what the flow's channel had sent by the end of the warm-up.
	warmed channel.SendStats
}

func newFlowLog(flow Flow, tl *timeline) *flowLog {
	return &flowLog{Flow: flow, timeline: tl, outcome: FlowOutcome{Name: flow.Name, Kind: flow.Kind}, frames: map[moqt.Location]int{}}
}

// add records the next item. Items are numbered from zero.
func (l *flowLog) add(due time.Duration, keyframe bool) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.outcome.Items = append(l.outcome.Items, Item{Due: due, Arrived: Never, Usable: Never, Completion: Never, Keyframe: keyframe})
	if due >= l.timeline.warmup {
		if l.waiting++; l.Kind == Video {
			l.waiting++
		}
	}
	return len(l.outcome.Items) - 1
}

func (l *flowLog) addFrame(at moqt.Location, due time.Duration, keyframe bool) {
	i := l.add(due, keyframe)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.frames[at] = i
}

func (l *flowLog) frame(at moqt.Location) (int, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	i, ok := l.frames[at]
	return i, ok
}

func (l *flowLog) item(i int) Item {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.outcome.Items[i]
}

func (l *flowLog) count() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.outcome.Items)
}

// arrived records that item i is whole and correct.
func (l *flowLog) arrived(i, size int, now time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if item := &l.outcome.Items[i]; item.Arrived == Never {
		item.Arrived = now
		l.countBytes(size, now)
	}
}

func (l *flowLog) countBytes(n int, now time.Duration) {
	if l.timeline.measures(now) {
		l.outcome.Bytes += int64(n)
	}
}

// becameUsable records that the application can use item i.
func (l *flowLog) becameUsable(i int, now time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if item := &l.outcome.Items[i]; l.settle(item, &item.Usable, now) {
		l.usable++
		l.worst = max(l.worst, now-item.Due)
	}
}

// completed records the time that frame i took from first packet to last acknowledgment.
func (l *flowLog) completed(i int, took time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	item := &l.outcome.Items[i]
	l.settle(item, &item.Completion, took)
}

// settle sets one of an item's times, unless it has been set.
func (l *flowLog) settle(item *Item, field *time.Duration, value time.Duration) bool {
	if *field != Never {
		return false
	}
	if *field = value; item.Due >= l.timeline.warmup {
		l.waiting--
	}
	return true
}

// wroteBulk and readBulk record the progress of a bulk flow.
func (l *flowLog) wroteBulk(n int, now time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.written += int64(n); now < l.timeline.warmup {
		l.warm = l.written
	}
}

func (l *flowLog) readBulk(n int, now time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.read += int64(n)
	l.countBytes(n, now)
}

// sentSymbols records the counters of the flow's channel.
func (l *flowLog) sentSymbols(stats channel.SendStats, now time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if now < l.timeline.warmup {
		l.warmed = stats
	}
	l.outcome.Sources = stats.SourceSymbols - l.warmed.SourceSymbols
	l.outcome.Repairs = stats.RepairSymbols - l.warmed.RepairSymbols
}

// drained reports whether waiting longer would change nothing.
func (l *flowLog) drained() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.waiting == 0 && l.read == l.written
}

// progress returns the usable items, and the worst latency since the last call.
func (l *flowLog) progress() (usable int, worst time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	worst, l.worst = l.worst, 0
	return l.usable, worst
}

func (l *flowLog) result() FlowOutcome {
	l.mu.Lock()
	defer l.mu.Unlock()
	o := l.outcome
	o.Items = slices.Clone(o.Items)
	o.Written, o.Intact = l.written-l.warm, max(l.read-l.warm, 0)
	return o
}
