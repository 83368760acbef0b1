package transport

// WriteHeader begins a stream with up to 16 bytes that tell the peer whose it is,
// for a protocol that then hands the stream on. They travel as part of the first
// message, and outlast a reset if the peer supports ResetAt, whose size does not
// count them.
func (s *EventStream) WriteHeader(p []byte) error { return s.inner().WriteHeader(p) }
