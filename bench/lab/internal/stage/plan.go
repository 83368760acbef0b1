package stage

import (
	"time"

	"github.com/plait-quic/plait/congestion"
	"github.com/plait-quic/plait/momq"
	"github.com/plait-quic/plait/moqt/media"
	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport/channel"
	"github.com/plait-quic/plait/transport/netsim"
)

// A Plan is one run. Its times count from the start, by which the connections
// have been set up.
type Plan struct {
	Seed uint64
	// Flows send from Late until Duration, and are measured from Warmup.
	Duration, Warmup, Late time.Duration
	// Clock is the time past the minute that the start stands for.
	Clock time.Duration
	// Trials run side by side, each on links of its own. They have the same
	// flows, and share the servers and the video's publisher.
	Trials []Trial
	// Media, if set, is published in place of the video flows.
	Media *media.Source
	// Watch, if set, is called every [Tick] with the progress of each trial.
	Watch func(elapsed time.Duration, trials []Snapshot)
}

// A Trial is one client, and how it is served.
type Trial struct {
	Name        string
	Paths       []Path
	Bottlenecks []netsim.LinkConfig
	Scheduler   scheduler.Factory
	Rules       []momq.Rule
	Flows       []Flow
	Rivals      []Rival
}

// A Path is one of the client's links.
type Path struct {
	Link netsim.LinkConfig
	// Via names the bottleneck behind the link, if there is one.
	Via        string
	Labels     scheduler.Labels
	Controller congestion.Factory
	// Used is false for a link that is left to rivals.
	Used bool
}

// A Kind is a pattern of traffic.
type Kind int

// The kinds of flow.
const (
	Video Kind = iota
	Bulk
	Messages
)

// A Flow is traffic from the server to the client.
type Flow struct {
	Name  string
	Kind  Kind
	Class scheduler.Class

	// These describe messages.
	Size               int
	Interval, Deadline time.Duration
	Delivery           channel.Delivery
}

// A Rival is another connection's bulk flow on one of the links.
type Rival struct {
	Name       string
	Path       int
	Controller congestion.Factory
}

// An Outcome is what became of one trial.
type Outcome struct {
	// End is when the flows stopped. The measured time is from the warm-up to there.
	End   time.Duration
	Paths []PathOutcome
	// Flows end with the rivals.
	Flows []FlowOutcome
	// Failures says why connections ended early.
	Failures []error
}

// A PathOutcome counts the IP bytes that were sent on a link in the measured
// time, without the rivals'.
type PathOutcome struct {
	Down, Up int64
	Outages  []netsim.Span
}

// A FlowOutcome is what became of one flow.
type FlowOutcome struct {
	Name  string
	Kind  Kind
	Rival bool
	// Items are the frames or messages, those of the warm-up included.
	Items []Item
	// Written is the bytes of a bulk flow that were written after the warm-up,
	// and Intact is those of them that arrived.
	Written, Intact int64
	// Bytes reached the application in the measured time.
	Bytes int64
	// Sources and Repairs count the symbols sent after the warm-up.
	Sources, Repairs int64
}

// Never is the time of what has not happened.
const Never time.Duration = -1

// An Item is one frame or message.
type Item struct {
	Due time.Duration
	// Arrived is when it was whole, and Usable when all that it refers to was too.
	Arrived, Usable time.Duration
	// Completion is the time from a frame's first packet to the last acknowledgment.
	Completion time.Duration
	Keyframe   bool
}

// A Snapshot is the state of a trial in mid-run.
type Snapshot struct {
	Paths []PathSample
	// Usable counts the frames and messages that are, and Worst is the highest
	// latency among those that became so since the last snapshot.
	Usable int
	Worst  time.Duration
}

// A PathSample is the sender's view of a path. It is zero while the path is not open.
type PathSample struct {
	Window int
	RTT    time.Duration
	// Bytes have been sent to the client since the start.
	Bytes int64
	// Outage reports that the link has been out since the last snapshot.
	Outage bool
}
