package dgram

// Stats counts what passed through a driver's sockets. Datagrams per call is
// the size of a batch.
type Stats struct {
	DatagramsSent, DatagramsReceived int64
	// Bytes are those of UDP payloads.
	BytesSent, BytesReceived int64
	// Calls are system calls, those that moved nothing included.
	SendCalls, ReceiveCalls int64
	// Segments are datagrams that left or came in a message of several.
	GSOSegments, GROSegments int64
	// KernelDrops are messages, each of one or more datagrams, that arrived at
	// a full receive buffer.
	KernelDrops int64
	// SendBlocked is how often a send buffer was full.
	SendBlocked int64
	// SendDrops are datagrams that found no room in a queue of this host.
	SendDrops int64
	// SendErrors are messages that the system refused.
	SendErrors int64
}

// Add adds o to s.
func (s *Stats) Add(o Stats) {
	s.DatagramsSent += o.DatagramsSent
	s.DatagramsReceived += o.DatagramsReceived
	s.BytesSent += o.BytesSent
	s.BytesReceived += o.BytesReceived
	s.SendCalls += o.SendCalls
	s.ReceiveCalls += o.ReceiveCalls
	s.GSOSegments += o.GSOSegments
	s.GROSegments += o.GROSegments
	s.KernelDrops += o.KernelDrops
	s.SendBlocked += o.SendBlocked
	s.SendDrops += o.SendDrops
	s.SendErrors += o.SendErrors
}
