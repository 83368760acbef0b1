package moqt

import (
	"cmp"
	"time"

	"github.com/plait-quic/plait/moqt/internal/wire"
	"github.com/plait-quic/plait/transport"
)

// A Draft is a version of the protocol, by its number.
type Draft uint8

// Drafts returns the versions that the package speaks, the preferred one first.
func Drafts() (drafts []Draft) {
	for _, d := range wire.Drafts {
		drafts = append(drafts, Draft(d))
	}
	return drafts
}

// String returns the name under which the draft is negotiated, such as moqt-18.
func (d Draft) String() string { return wire.Draft(d).ALPN() }

// A Config tunes sessions. Nil and zero values are good defaults.
type Config struct {
	// Transport configures the connection. Its KeepAlive defaults to 10 seconds
	// here, because publishers wait in silence for subscribers.
	Transport *transport.Config
	// Drafts are those to offer or accept, by default all of [Drafts]. The server
	// takes the first of its own that the client offers.
	Drafts []Draft
	// Extensions are each called once per session, before its SETUP.
	Extensions []func(*Session) Extension
	// Token is an authorization token to send in SETUP.
	Token []byte
	// Origins are those whose web pages a server admits, such as
	// "https://example.com", and by default any. They bind only browsers.
	Origins []string

	// MaxObjectSize bounds the objects received. The default is 16 MiB.
	MaxObjectSize int
	// MaxBacklog bounds what the peer has yet to acknowledge, beyond one object
	// per subscription. Past it, the subscription that lags most ends with
	// [DoneTooFarBehind]. The default is 8 MiB.
	MaxBacklog int
	// MaxRequests bounds the peer's open requests. The default is 256.
	MaxRequests int
}

// Limits and timeouts that need no tuning.
const (
	setupTimeout  = 10 * time.Second
	answerTimeout = 20 * time.Second
	// holdTimeout is how long data may wait for the message that explains it.
	holdTimeout      = 10 * time.Second
	maxHeldDatagrams = 128
	// drainTimeout is how long a subscription waits, after PUBLISH_DONE, for
	// streams that make no progress.
	drainTimeout = 5 * time.Second
	// datagramLull is how long it waits for the next datagram, since nothing counts those.
	datagramLull = 250 * time.Millisecond
	// lingerTimeout is how long a finished request waits for the peer's FIN.
	lingerTimeout = time.Second
	// These bound how long the end of a request may hold up its successor.
	minSettleTimeout, settleTimeout = 250 * time.Millisecond, 3 * time.Second
	// maxControlBacklog bounds the messages that the peer has not read.
	maxControlBacklog = 4 << 20
	// maxRequests bounds the requests of both ends whose streams are not gone.
	// A relay's own follow from its other peers', and the peer can keep them open.
	maxRequests = 10_000
	// maxEarlyUpdates bounds the updates to a request that is still unanswered.
	maxEarlyUpdates = 64
	// maxRanges bounds the ranges of a request's filters, which cost time per object.
	maxRanges = 64
	// pollInterval is how often a subscription asks again for a track that does
	// not exist, in a draft that cannot wait for one.
	pollInterval = 250 * time.Millisecond

	defaultPriority = 128
)

func (c *Config) withDefaults() *Config {
	var full Config
	var t transport.Config
	if c != nil {
		full = *c
	}
	if full.Transport != nil {
		t = *full.Transport
	}
	full.Transport = &t
	if len(full.Drafts) == 0 {
		full.Drafts = Drafts()
	}
	full.MaxObjectSize = cmp.Or(full.MaxObjectSize, 16<<20)
	full.MaxBacklog = cmp.Or(full.MaxBacklog, 8<<20)
	full.MaxRequests = cmp.Or(full.MaxRequests, 256)
	t.KeepAlive = cmp.Or(t.KeepAlive, 10*time.Second)
	// A few spare streams let the request that is one too many hear why.
	t.MaxBidiStreams = cmp.Or(t.MaxBidiStreams, full.MaxRequests+16)
	return &full
}
