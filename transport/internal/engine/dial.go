package engine

import (
	"bytes"
	"encoding/binary"
	"slices"
	"time"

	"github.com/plait-quic/plait/crypto"
	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/transport/internal/dgram"
	"github.com/plait-quic/plait/transport/internal/paths"
	"github.com/plait-quic/plait/transport/internal/recovery"
)

const (
	// headStart is how long a route has to itself before the next is tried.
	headStart = 250 * time.Millisecond
	// maxToken leaves an Initial packet room for TLS.
	maxToken = 768
)

// A race sends a client's hello over each of its routes in turn, until the
// server answers on one. Each looks to the server like a connection of its own,
// so none is mistaken for a migration.
type race struct {
	attempts []attempt
	current  int
	turns    int
	nextAt   time.Time
}

type attempt struct {
	spec   paths.Spec
	dest   packet.ConnID
	failed bool
}

// Dial returns the client's end of a connection over whichever of the routes
// first reaches the server. The token, if any, is from an earlier connection.
func Dial(now time.Time, cfg *Config, shared *Shared, host Host, routes []paths.Spec, token []byte) *Conn {
	r := race{attempts: make([]attempt, len(routes))}
	for i, spec := range routes {
		dest := binary.BigEndian.AppendUint64(nil, shared.Rand.Uint64())
		r.attempts[i] = attempt{spec: spec, dest: packet.NewConnID(dest)}
	}
	if len(routes) > 1 {
		r.nextAt = now.Add(headStart)
	}
	dest := r.attempts[0].dest
	c := newConn(now, cfg, shared, host, true, routes[0], dest)
	h := c.handshake
	h.race, h.originalDest, h.initialDest = r, dest, dest
	if len(token) <= maxToken {
		h.token = token
	}
	c.paths.Peer.MayBeBlocked = true
	c.begin(now, cfg.Versions[0])
	return c
}

func (c *Conn) nextAttempt(now time.Time) {
	r := &c.handshake.race
	r.turns++
	r.nextAt = now.Add(headStart << min(r.turns/len(r.attempts), 4))
	c.useAttempt(now, r.turns%len(r.attempts))
}

func (c *Conn) useAttempt(now time.Time, i int) {
	h := c.handshake
	a := &h.race.attempts[i]
	h.race.current, h.originalDest, h.token = i, a.dest, nil
	c.redirect(a.dest)
	c.paths.Rehome(now, h.path, a.spec)
}

// redirect sends all that has been sent again, to another connection ID.
func (c *Conn) redirect(dest packet.ConnID) {
	h := c.handshake
	h.initialDest, h.path.Active.Dest.ID = dest, dest
	c.deriveInitialKeys()
	h.path.Sender.GiveUp(recovery.Initial)
	h.path.Sender.GiveUp(recovery.Application)
	h.repeat()
}

func (r *race) find(route *dgram.Route) int {
	return slices.IndexFunc(r.attempts, func(a attempt) bool {
		return a.spec.Route.Socket == route.Socket && a.spec.Route.Remote == route.Remote
	})
}

func (c *Conn) onAttemptFailed(now time.Time, route *dgram.Route, err error) (concerned bool) {
	r := &c.handshake.race
	i := r.find(route)
	if i < 0 {
		return false
	}
	r.attempts[i].failed = true
	if !slices.ContainsFunc(r.attempts, func(a attempt) bool { return !a.failed }) {
		c.terminate(now, err, silently)
	} else if i == r.current && !r.nextAt.IsZero() {
		r.nextAt = now
	}
	return true
}

// admit reports whether a client should read a long-header packet from a route,
// which wins the race if that is still on.
func (c *Conn) admit(now time.Time, route *dgram.Route) bool {
	r := &c.handshake.race
	i := r.find(route)
	if i >= 0 && !r.nextAt.IsZero() {
		if r.nextAt = (time.Time{}); i != r.current {
			c.useAttempt(now, i)
		}
	}
	return i == r.current
}

// https://www.rfc-editor.org/rfc/rfc9000#section-17.2.5.2
func (c *Conn) onRetry(header *packet.Header, data []byte) bool {
	h := c.handshake
	if h.answered || h.retried || header.Version != c.version || len(header.Token) > maxToken ||
		bytes.Equal(header.Source, h.originalDest.Bytes()) ||
		!crypto.VerifyRetry(data, c.version, h.originalDest.Bytes()) {
		return false
	}
	h.retried, h.token = true, bytes.Clone(header.Token)
	c.redirect(packet.NewConnID(header.Source))
	return true
}

// https://www.rfc-editor.org/rfc/rfc9000#section-6.2
func (c *Conn) onVersionNegotiation(now time.Time, header *packet.Header, data []byte) bool {
	h := c.handshake
	offered := packet.ParseVersions(data[header.Offset:])
	if h.answered || h.retried || h.negotiated || slices.Contains(offered, c.version) ||
		!bytes.Equal(header.Source, h.originalDest.Bytes()) {
		return false
	}
	version := firstCommon(c.cfg.Versions, offered)
	if version == 0 {
		c.terminate(now, ErrNoVersion, silently)
		return true
	}
	h.path.Sender.GiveUp(recovery.Initial)
	c.rejectEarlyData()
	c.tls.close()
	h.negotiated, h.token = true, nil
	c.begin(now, version)
	return true
}

// firstCommon returns the first of ours that is among theirs, or zero.
func firstCommon(ours, theirs []packet.Version) packet.Version {
	for _, v := range ours {
		if slices.Contains(theirs, v) {
			return v
		}
	}
	return 0
}
