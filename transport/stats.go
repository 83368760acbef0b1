package transport

import (
	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/transport/internal/engine"
	"github.com/plait-quic/plait/transport/internal/loop"
)

// ConnStats are a connection's counters.
type ConnStats struct {
	Version packet.Version
	// EarlyData reports that 0-RTT data was accepted.
	EarlyData bool
	// Paths are the latest 16 closed ones, and then those that are live.
	Paths []PathInfo
	// The totals cover the paths that are listed.
	BytesSent, BytesReceived                  int64
	PacketsSent, PacketsReceived, PacketsLost int64
	// PacketsDropped arrived but were duplicates, or could not be decrypted.
	PacketsDropped int64
	// DatagramsDropped missed their deadline, no longer fitted any path, or were
	// not read in time.
	DatagramsSent, DatagramsDropped int64
	// Duplicates are the extra copies sent of small critical messages.
	Duplicates int64
	KeyUpdates int64
	// Streams counts the open ones.
	Streams int
}

func newConnStats(s engine.Stats) ConnStats {
	stats := ConnStats{
		Version: s.Version, EarlyData: s.EarlyData, PacketsDropped: s.PacketsDropped,
		DatagramsSent: s.DatagramsSent, DatagramsDropped: s.DatagramsDropped,
		Duplicates: s.Duplicates, KeyUpdates: s.KeyUpdates, Streams: s.Streams,
		BytesSent: s.BytesSent, BytesReceived: s.BytesReceived,
		PacketsSent: s.PacketsSent, PacketsReceived: s.PacketsReceived, PacketsLost: s.PacketsLost,
		Paths: make([]PathInfo, len(s.Paths)),
	}
	for i := range s.Paths {
		stats.Paths[i] = newPathInfo(&s.Paths[i])
	}
	return stats
}

// EndpointStats are an endpoint's counters, over all its loops.
type EndpointStats struct {
	// Datagrams and bytes are UDP payloads.
	DatagramsSent, DatagramsReceived, BytesSent, BytesReceived int64
	// Calls are system calls. Datagrams per call is the batch size.
	SendCalls, ReceiveCalls int64
	// Segments are datagrams that left or came in a message of several.
	GSOSegments, GROSegments int64
	// KernelDrops are messages, each of one or more datagrams, that arrived at a
	// full receive buffer.
	KernelDrops int64
	// SendBlocked is how often a send buffer was full, and SendDrops are the
	// datagrams that found no room. SendErrors are messages that the system refused.
	SendBlocked, SendDrops, SendErrors int64

	// Connections counts those that exist, and Handshakes those among them that
	// clients have yet to complete.
	Connections, Handshakes int64
	// The answers to datagrams that belong to no connection.
	Retries, Refusals, VersionNegotiations, StatelessResets int64
	// HandOvers are datagrams that arrived on another loop than their connection's.
	HandOvers int64
}

func newEndpointStats(s loop.Stats) EndpointStats {
	return EndpointStats{
		DatagramsSent: s.DatagramsSent, DatagramsReceived: s.DatagramsReceived,
		BytesSent: s.BytesSent, BytesReceived: s.BytesReceived,
		SendCalls: s.SendCalls, ReceiveCalls: s.ReceiveCalls,
		GSOSegments: s.GSOSegments, GROSegments: s.GROSegments, KernelDrops: s.KernelDrops,
		SendBlocked: s.SendBlocked, SendDrops: s.SendDrops, SendErrors: s.SendErrors,
		Connections: s.Connections, Handshakes: s.Handshakes, Retries: s.Retries, Refusals: s.Refusals,
		VersionNegotiations: s.VersionNegotiations, StatelessResets: s.StatelessResets, HandOvers: s.HandOvers,
	}
}
