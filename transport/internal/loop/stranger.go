package loop

import (
	"bytes"
	"errors"
	"slices"
	"time"

	"github.com/plait-quic/plait/crypto"
	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/transport/internal/dgram"
	"github.com/plait-quic/plait/transport/internal/engine"
)

const (
	// https://www.rfc-editor.org/rfc/rfc9000#section-10.3
	minResetSize, maxResetSize = 21, 64
	// minInitialDest is the shortest connection ID that a client may make up.
	minInitialDest = 8
	// repliesPerSecond bounds each loop's answers to what it cannot serve.
	repliesPerSecond = 2000
	// greaseVersion keeps clients ready for versions that they do not know.
	greaseVersion packet.Version = 0x1a2a3a4a
)

type replyBudget struct {
	since time.Time
	spent int
}

func (b *replyBudget) take(now time.Time) bool {
	if now.Sub(b.since) >= time.Second {
		*b = replyBudget{since: now}
	}
	b.spent++
	return b.spent <= repliesPerSecond
}

// meet deals with a datagram that belongs to no connection, and returns the one
// that it opens, if any.
// https://www.rfc-editor.org/rfc/rfc9000#section-5.2.2
func (l *Loop) meet(route *dgram.Route, h *packet.Header, data []byte) *Conn {
	server := l.group.server.Load()
	switch {
	case route.Remote.Port() == 0:
	case h.Type == packet.OneRTT:
		l.sendReset(route, h, len(data))
	case len(data) < packet.MinDatagramSize || h.Type == packet.VersionNegotiation || len(l.group.cfg.Addrs) == 0:
	case server != nil && !slices.Contains(server.Config.Versions, h.Version):
		if l.replies.take(l.now) {
			l.stats.VersionNegotiations++
			l.reply(route, packet.AppendVersionNegotiation(l.replySpace(), h, append([]packet.Version{greaseVersion}, server.Config.Versions...)))
		}
	case h.Type == packet.Initial && len(h.Dest) >= minInitialDest:
		return l.open(server, route, h, data)
	}
	return nil
}

// https://www.rfc-editor.org/rfc/rfc9000#section-8.1
func (l *Loop) open(server *Server, route *dgram.Route, h *packet.Header, data []byte) *Conn {
	cfg := &l.group.cfg
	originalDest, err := l.shared.Tokens.Check(l.now, h, route.Remote)
	badRetry := errors.Is(err, crypto.ErrRetryToken)
	if server != nil && err != nil && !badRetry && (cfg.RequireRetry || l.stats.Handshakes >= int64(cfg.MaxHandshakes/4)) {
		l.sendRetry(route, h)
		return nil
	}
	// Noise must not cost a connection's worth of state.
	theirs, ours := crypto.InitialKeys(h.Version, h.Dest)
	if _, _, err := theirs.Open(bytes.Clone(data[:h.Len]), h.Offset, 0, 0); err != nil {
		return nil
	}
	switch {
	case badRetry:
		l.refuse(route, h, ours, packet.InvalidToken)
	case server == nil || l.stats.Handshakes >= int64(cfg.MaxHandshakes):
		l.refuse(route, h, ours, packet.ConnectionRefused)
	default:
		c := l.newConn()
		c.initialDest, c.halfOpen = packet.NewConnID(h.Dest), true
		c.Engine = engine.Accept(l.now, server.Config, &l.shared, (*host)(c),
			engine.Opening{Route: *route, Header: h, OriginalDest: originalDest, Validated: err == nil})
		l.table.byInitial[c.initialDest] = c
		l.stats.Handshakes++
		return c
	}
	return nil
}

func (l *Loop) sendRetry(route *dgram.Route, h *packet.Header) {
	source := l.newID().ConnID()
	retry := packet.Header{
		Type: packet.Retry, Version: h.Version, Dest: h.Source, Source: source.Bytes(),
		Token: l.shared.Tokens.ForRetry(l.now, h.Version, route.Remote, h.Dest, source.Bytes()),
	}
	l.stats.Retries++
	l.reply(route, crypto.SealRetry(retry.Append(l.replySpace(), 0, 0), h.Version, h.Dest))
}

// refuse closes a connection without making one.
func (l *Loop) refuse(route *dgram.Route, h *packet.Header, key *crypto.Key, code packet.ErrorCode) {
	if !l.replies.take(l.now) {
		return
	}
	const numberLen = 1
	header := packet.Header{Type: packet.Initial, Version: h.Version, Dest: h.Source, Source: h.Dest}
	b := header.Append(l.replySpace(), 0, numberLen)
	offset := len(b) - numberLen
	b = (&packet.ConnectionClose{Code: uint64(code)}).Append(b)
	packet.SetLength(b, offset, len(b)+crypto.Overhead)
	l.stats.Refusals++
	l.reply(route, key.Seal(b, offset, 0, 0))
}

// sendReset answers with less than it was sent, so that two endpoints cannot
// reset each other for ever.
// https://www.rfc-editor.org/rfc/rfc9000#section-10.3.3
func (l *Loop) sendReset(route *dgram.Route, h *packet.Header, size int) {
	size = min(size-1, maxResetSize)
	if size < minResetSize || !l.replies.take(l.now) {
		return
	}
	token, b := l.shared.Tokens.Reset(h.Dest), l.replySpace()
	for range size - len(token) {
		b = append(b, byte(l.shared.Rand.Uint32()))
	}
	b[0] = b[0]&0x3f | 0x40 // the form of a short header
	l.stats.StatelessResets++
	l.reply(route, append(b, token[:]...))
}

func (l *Loop) replySpace() []byte {
	if l.batch.Full() {
		l.flush()
	}
	return l.batch.Next()
}

// reply sends b, which was appended to replySpace, from where the stranger wrote to.
func (l *Loop) reply(route *dgram.Route, b []byte) { l.batch.Commit(route, dgram.NotECT, len(b)) }
