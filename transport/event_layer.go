package transport

// What is here serves protocols that hand their streams on to an application, as
// WebTransport does, so that they need not stand between the two.

// Streams returns the streams that have been opened or announced and are not done, by ID.
func (c *EventConn) Streams() (streams []*EventStream) {
	for _, s := range c.conn.Engine.Streams() {
		if o, announced := s.Observer.(*streamObserver); announced {
			streams = append(streams, (*EventStream)(o))
		}
	}
	return streams
}

// Handler returns the stream's handler, which is never nil.
func (s *EventStream) Handler() StreamHandler { return s.handler }
