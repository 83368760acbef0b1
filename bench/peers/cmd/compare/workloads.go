//go:build linux

package main

import "time"

// A workload is one thing to measure. Bulk data flows from server to client.
type workload struct {
	name    string
	shape   shape
	stacks  []string
	metrics []metric
	// baseline is the workload whose cost, on the same stack, this one should match.
	baseline string
}

// A shape tells the two ends what to do.
type shape struct {
	Task      task
	Streams   int // that share a bulk transfer
	TwoPaths  bool
	NoOffload bool // neither GSO nor GRO
	WithIdle  bool // beside idle connections on the same two endpoints
}

type task int

const (
	bulk task = iota
	datagrams
	roundTrips
	handshakes
	idle
)

var goStacks = []string{plaitName, quicGoName}

var workloads = []workload{
	{name: "bulk", shape: shape{Streams: 1}, stacks: stackNames, metrics: bulkMetrics},
	{name: "two-paths", shape: shape{Streams: 1, TwoPaths: true}, stacks: []string{plaitName, picoquicName},
		metrics: []metric{cpuPerByte, throughput, lesserPath}, baseline: "bulk"},
	{name: "no-offload", shape: shape{Streams: 1, NoOffload: true}, stacks: stackNames, metrics: bulkMetrics},
	{name: "datagrams", shape: shape{Task: datagrams}, stacks: goStacks, metrics: []metric{
		{"delivered per CPU second", func(s sample) float64 { return s.server.Count / s.cpu() }},
		{"delivered per second", func(s sample) float64 { return s.server.Count / s.client.Elapsed.Seconds() }},
		{"% delivered", func(s sample) float64 { return 100 * s.server.Count / s.client.Count }},
	}},
	{name: "round-trips", shape: shape{Task: roundTrips}, stacks: goStacks, metrics: []metric{
		perSecond,
		{"CPU µs each", func(s sample) float64 { return 1e6 * s.cpu() / s.client.Count }},
	}},
	{name: "handshakes", shape: shape{Task: handshakes}, stacks: goStacks, metrics: []metric{
		{"server CPU µs each", func(s sample) float64 { return 1e6 * s.server.CPU.Seconds() / s.client.Count }},
		perSecond,
	}},
	{name: "idle", shape: shape{Task: idle, WithIdle: true}, stacks: goStacks, metrics: []metric{
		{"server KB per connection", func(s sample) float64 { return s.server.Memory / 1e3 / s.server.Count }},
		{"client KB per connection", func(s sample) float64 { return s.client.Memory / 1e3 / s.client.Count }},
	}},
	{name: "streams-100", shape: shape{Streams: 100}, stacks: goStacks, metrics: packetMetrics},
	{name: "streams-1000", shape: shape{Streams: 1000}, stacks: goStacks, metrics: packetMetrics, baseline: "streams-100"},
	{name: "beside-idle", shape: shape{Streams: 1, WithIdle: true}, stacks: goStacks, metrics: packetMetrics, baseline: "bulk"},
}

// A sample is one run.
type sample struct{ client, server usage }

// usage is what one end measured between the start and the end of a run.
type usage struct {
	CPU, Elapsed time.Duration
	Count        float64 // of the workload's unit: bytes, datagrams, connections
	Packets      float64 // that the client received
	LesserPath   float64 // the share of bytes on the less used of two paths
	Memory       float64 // growth of the live heap and stacks, in bytes
}

func (s sample) cpu() float64 { return (s.client.CPU + s.server.CPU).Seconds() }

// A metric is a figure of a sample. Zero means that a stack does not tell.
type metric struct {
	name string
	of   func(sample) float64
}

var (
	cpuPerByte   = metric{"CPU s/GB, both ends", func(s sample) float64 { return 1e9 * s.cpu() / s.client.Count }}
	throughput   = metric{"Gbit/s", func(s sample) float64 { return 8e-9 * perSecond.of(s) }}
	perSecond    = metric{"per second", func(s sample) float64 { return s.client.Count / s.client.Elapsed.Seconds() }}
	lesserPath   = metric{"% on the lesser path", func(s sample) float64 { return 100 * s.client.LesserPath }}
	cpuPerPacket = metric{"CPU µs per packet", func(s sample) float64 {
		if s.client.Packets == 0 {
			return 0
		}
		return 1e6 * s.cpu() / s.client.Packets
	}}

	bulkMetrics = []metric{
		cpuPerByte,
		{"CPU s/GB, sender", func(s sample) float64 { return 1e9 * s.server.CPU.Seconds() / s.client.Count }},
		{"CPU s/GB, receiver", func(s sample) float64 { return 1e9 * s.client.CPU.Seconds() / s.client.Count }},
		throughput,
		cpuPerPacket,
	}
	packetMetrics = []metric{cpuPerPacket, cpuPerByte, throughput}
)
