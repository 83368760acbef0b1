package moqbench

import (
	"fmt"
	"slices"
	"time"
)

// A Report is what a run measured. docs/relay-benchmark.md defines each figure.
type Report struct {
	Profile string `json:"profile"`
	// Subscribers counts the members too, if there are meetings.
	Subscribers       int       `json:"subscribers"`
	Meetings          int       `json:"meetings,omitempty"`
	Size              int       `json:"size,omitempty"`
	FailedSubscribers int       `json:"failed_subscribers"`
	Failures          []Failure `json:"failures,omitempty"`
	// Seconds count from the first START.
	Seconds     float64       `json:"seconds"`
	Interrupted bool          `json:"interrupted,omitempty"`
	Tracks      []TrackReport `json:"tracks"`
	Generator   Generator     `json:"load_generator"`
	Relay       *RelayUsage   `json:"relay,omitempty"`
}

// Lossless reports whether every subscriber received every object.
func (r *Report) Lossless() bool {
	return r.FailedSubscribers == 0 && !slices.ContainsFunc(r.Tracks, func(t TrackReport) bool { return t.LostObjects > 0 })
}

// A Failure is a reason for which clients failed, and how many did.
type Failure struct {
	Reason  string `json:"reason"`
	Clients int    `json:"clients"`
}

// A TrackReport has the figures of one section of the profile. What is sent is
// summed over its publishers, and what is received over its subscriptions.
// Times are in milliseconds.
type TrackReport struct {
	Name          string `json:"name"`
	Subscriptions int    `json:"subscriptions"`

	ObjectsSent     int64 `json:"objects_sent"`
	GroupsSent      int64 `json:"groups_sent"`
	ObjectsReceived int64 `json:"objects_received"`
	GroupsReceived  int64 `json:"groups_received"`
	LostObjects     int64 `json:"lost_objects"`
	// Neither a duplicate nor a damaged object counts as received.
	DuplicateObjects int64 `json:"duplicate_objects"`
	DamagedObjects   int64 `json:"damaged_objects"`

	TotalDuration  float64 `json:"total_duration"`
	ActualDuration float64 `json:"actual_duration"`

	// These three are the latest object's, averaged over the subscriptions.
	ReceiveDelta      float64 `json:"receive_delta"`
	PublisherVariance float64 `json:"publisher_variance"`
	ReceiveVariance   float64 `json:"receive_variance"`

	AverageDelta             float64 `json:"average_delta"`
	MaxDelta                 float64 `json:"max_delta"`
	AveragePublisherVariance float64 `json:"average_publisher_variance"`
	AverageReceiveVariance   float64 `json:"average_receive_variance"`
	AverageLatency           float64 `json:"average_latency"`
	MaxLatency               float64 `json:"max_latency"`

	// The rates are those of one subscription.
	AverageBitsPerSecond  float64 `json:"average_bits_per_second"`
	ExpectedBitsPerSecond float64 `json:"expected_bits_per_second"`
}

// A Generator says how the benchmark itself coped.
type Generator struct {
	// Limited says that the figures may show its limit and not the relay's.
	Limited bool   `json:"limited"`
	Reason  string `json:"reason,omitempty"`
	// SharedSockets says that clients had an address and port in common, which
	// may have saved the relay system calls.
	SharedSockets bool `json:"shared_sockets"`
	// CPUPercent is of one core.
	CPUPercent float64 `json:"cpu_percent"`
	// Drops are those of its own sockets and queues.
	Drops int64 `json:"drops"`
	// MaxLateness is how many milliseconds an object was sent after its time.
	MaxLateness float64 `json:"max_lateness"`
}

const (
	saturatedPercent = 90
	toleratedDelay   = 250 * time.Millisecond
)

func (g *Generator) judge(cores int) {
	switch {
	case g.Drops > 0:
		g.Reason = fmt.Sprintf("its own sockets dropped packets %d times", g.Drops)
	case g.CPUPercent > saturatedPercent*float64(cores):
		g.Reason = fmt.Sprintf("it used %.0f%% of its processor time", g.CPUPercent/float64(cores))
	case g.MaxLateness > milliseconds(toleratedDelay):
		g.Reason = fmt.Sprintf("it sent an object %.0f ms late", g.MaxLateness)
	}
	g.Limited = g.Reason != ""
}

// RelayUsage is the relay's share of one core while all tracks were sending,
// and its resident memory at the end of that.
type RelayUsage struct {
	CPUPercent  float64 `json:"cpu_percent"`
	MemoryBytes int64   `json:"memory_bytes"`
}
