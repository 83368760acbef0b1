package relay

import (
	"crypto/tls"
	"log/slog"
	"time"

	"github.com/plait-quic/plait/moqt"
)

// A Config tunes a relay. Nil and zero values are good defaults.
type Config struct {
	// Session configures each session: its transport, extensions and limits.
	Session *moqt.Config

	// Authorize decides on each request before it has any effect, on each update
	// to it, and again when its grant expires. It runs on the session's loop, so
	// it must not block and is called concurrently. A [*moqt.RequestError] is
	// passed to the peer, and any other error becomes UNAUTHORIZED without a
	// reason. Nil allows everything.
	Authorize func(Request) (Grant, error)

	// Upstreams are the relays to ask for what is not published here.
	Upstreams []Upstream
	// Linger is how long subscribers keep a track whose publisher or upstream
	// relay is lost, in case it comes back: by default 15 seconds, and not at all
	// if negative.
	Linger time.Duration

	// CacheSize bounds the bytes that all loops together cache. The default is 256 MiB.
	CacheSize int
	// MaxSessions defaults to 10,000. MaxSessionsPerAddress, unless zero, bounds
	// those from one IPv4 address or IPv6 /64.
	MaxSessions, MaxSessionsPerAddress int
	// Logger hears of sessions that fail, subscribers that fall behind, and
	// upstream relays that come and go. It is never told a token.
	Logger *slog.Logger
}

// An Upstream is a relay that this one subscribes to. It is dialed from the
// relay's endpoint, and again whenever the session ends or is told to go away.
type Upstream struct {
	URL moqt.URL
	TLS *tls.Config
	// Session has the token and the limits. So that a dead relay is soon
	// noticed, KeepAlive and IdleTimeout default to 1 and 5 seconds here.
	Session *moqt.Config
}
