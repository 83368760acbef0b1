package engine

import "github.com/plait-quic/plait/transport/internal/stream"

// Streams returns those that are not done, by ID.
func (c *Conn) Streams() []*stream.Stream { return c.streams.All() }
