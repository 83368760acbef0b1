package webtransport

import (
	"slices"
	"strings"
	"time"

	"github.com/plait-quic/plait/transport"
)

// ALPN is the name under which TLS negotiates HTTP/3.
const ALPN = "h3"

// A Config configures sessions. Nil, and each zero field, means the default.
type Config struct {
	// Transport configures the connection, except for [Upgrade], which is given one.
	// HTTP/3 takes one of the peer's bidirectional streams, and up to three others.
	Transport *transport.Config
	// Protocols are the application's. If there are any, a session needs one that
	// both ends have, and the server takes the first of its own.
	Protocols []string

	// Origin is what a client sends in that header.
	Origin string
	// Origins are those whose pages a server admits, such as "https://example.com",
	// and by default any. Only browsers are bound to tell theirs, so a request
	// without one is admitted too.
	Origins []string
	// Admit is a server's last word on a request: a status from 400 to 599 refuses
	// it. It runs on the connection's loop.
	Admit func(Request) (status int)

	// OnDrain says that the peer would like the session to end soon. It runs on the loop.
	OnDrain func(*EventSession)
}

// AllowsOrigin reports whether a request with that origin passes Origins.
func (c *Config) AllowsOrigin(origin string) bool {
	return len(c.Origins) == 0 || origin == "" ||
		slices.ContainsFunc(c.Origins, func(allowed string) bool { return strings.EqualFold(allowed, origin) })
}

// A Request is what a client has asked for.
type Request struct {
	Authority string
	// Path is escaped, and includes the query.
	Path   string
	Origin string
}

const (
	// openTimeout is how long a connection may last without a session.
	openTimeout = 10 * time.Second
	// closeTimeout is how long it outlasts its session, for the peer to hear why that ended.
	closeTimeout = 2 * time.Second
	// These bound what may overtake the request or the answer that opens a session.
	maxEarlyStreams, maxEarlyDatagrams = 64, 32
	// maxRequests bounds those whose headers are being read.
	maxRequests = 16
)
