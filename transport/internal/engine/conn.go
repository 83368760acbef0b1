package engine

import (
	"crypto/tls"
	"math"
	"net/netip"
	"time"

	"github.com/plait-quic/plait/crypto"
	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport/internal/datagram"
	"github.com/plait-quic/plait/transport/internal/outbox"
	"github.com/plait-quic/plait/transport/internal/paths"
	"github.com/plait-quic/plait/transport/internal/sendq"
	"github.com/plait-quic/plait/transport/internal/stream"
)

// A Conn is one end of a connection.
type Conn struct {
	cfg     *Config
	shared  *Shared
	host    Host
	tracer  Tracer // or nil
	client  bool
	version packet.Version

	// handshake is nil once that is confirmed.
	handshake *handshake
	tls       tlsSession
	keys      crypto.OneRTT
	// updateKeys asks for a key update as soon as one is allowed.
	updateKeys bool
	// classed reports that the connection used classes when this round began.
	classed bool

	paths     paths.Set
	streams   stream.Set
	datagrams datagram.Queue
	control   outbox.Queue

	queue        sendq.Queue
	controlEntry sendq.Entry
	scheduler    scheduler.Scheduler
	// nextRound is when data that waits for a time can go, as when a pacer relents.
	nextRound  time.Time
	duplicates int64

	acks   ackFrequency
	idle   idleTimer
	end    ending
	events events
	// peerDatagramLimit is the largest DATAGRAM frame that the peer takes.
	peerDatagramLimit int
	dropped           int64
	// provenAddr is the peer's address that the handshake validated.
	provenAddr netip.Addr
}

func newConn(now time.Time, cfg *Config, shared *Shared, host Host, client bool, first paths.Spec, dest packet.ConnID) *Conn {
	c := &Conn{cfg: cfg, shared: shared, host: host, client: client, scheduler: cfg.Scheduler()}
	c.controlEntry.Source = (*controlSource)(c)
	c.streams.Init(&cfg.Streams, client, &c.queue, &c.control)
	c.datagrams.Init(&c.queue)
	c.acks.init(cfg.AckPatience)
	c.idle = idleTimer{timeout: cfg.IdleTimeout, since: now}
	path := c.paths.Init(now, paths.Env{
		Config: &cfg.Paths, Client: client, Registry: host, Rand: shared.Rand,
		Shared: &shared.recovery, Queue: &c.queue, Control: &c.control,
	}, (*frameOwner)(c), first, dest)
	c.handshake = &handshake{
		path: path, source: c.paths.IssueEarly().ConnID(), deadline: now.Add(cfg.HandshakeTimeout),
	}
	return c
}

// IsClient reports whether this end dialled.
func (c *Conn) IsClient() bool { return c.client }

// Handshaking reports whether the handshake has yet to be confirmed.
func (c *Conn) Handshaking() bool { return c.handshake != nil }

// TLS returns the outcome of the handshake so far.
func (c *Conn) TLS() tls.ConnectionState { return c.tls.state }

// OpenStream opens a stream, or returns [stream.ErrLimit].
func (c *Conn) OpenStream(bidirectional bool) (*stream.Stream, error) {
	if c.end.err != nil {
		return nil, c.end.err
	}
	return c.streams.Open(bidirectional)
}

// SetScheduler replaces the scheduler. Nil restores the configured one.
func (c *Conn) SetScheduler(s scheduler.Scheduler) {
	if c.scheduler = s; s == nil {
		c.scheduler = c.cfg.Scheduler()
	}
}

// MessagePath returns the path of a recent message, if it has one yet.
func (c *Conn) MessagePath(id scheduler.MessageID) (scheduler.PathID, bool) {
	path := c.queue.History.Path(id)
	return path.Path(), path != 0
}

// ConservativeWindow returns that of a message's path, or else the least.
func (c *Conn) ConservativeWindow(id scheduler.MessageID) int {
	placed, least := c.queue.History.Path(id), math.MaxInt
	for _, p := range c.paths.Live {
		if sendq.On(p.ID) == placed {
			return p.Sender.ConservativeWindow()
		} else if p.Opened() {
			least = min(least, p.Sender.ConservativeWindow())
		}
	}
	return least
}

// UpdateKeys starts a key update as soon as the protocol allows one.
func (c *Conn) UpdateKeys() { c.updateKeys = true }

// Stats are a connection's counters.
type Stats struct {
	Version packet.Version
	// EarlyData reports that 0-RTT data was accepted.
	EarlyData bool
	// The totals cover the paths that are listed.
	BytesSent, BytesReceived                  int64
	PacketsSent, PacketsReceived, PacketsLost int64
	// PacketsDropped arrived but were duplicates, or could not be decrypted.
	PacketsDropped int64
	// DatagramsDropped missed their deadline, or no longer fitted any path.
	DatagramsSent, DatagramsDropped int64
	// Duplicates are the extra copies sent of small critical messages.
	Duplicates int64
	KeyUpdates int64
	// Streams counts the open ones.
	Streams int
	// Paths are the latest 16 closed ones, and then those that are live.
	Paths []paths.Info
}

// Stats returns a snapshot.
func (c *Conn) Stats(now time.Time) Stats {
	s := Stats{
		Version: c.version, EarlyData: c.tls.earlyAccepted, PacketsDropped: c.dropped,
		DatagramsSent: c.datagrams.Sent, DatagramsDropped: c.datagrams.Dropped,
		Duplicates: c.duplicates, KeyUpdates: int64(c.keys.Updates()), Streams: c.streams.Len(),
		Paths: c.AppendPaths(now, append([]paths.Info(nil), c.paths.Past()...)),
	}
	for i := range s.Paths {
		p := &s.Paths[i]
		s.BytesSent += p.BytesSent
		s.BytesReceived += p.BytesReceived
		s.PacketsSent += p.PacketsSent
		s.PacketsReceived += p.PacketsReceived
		s.PacketsLost += p.PacketsLost
	}
	return s
}
