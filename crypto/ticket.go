package crypto

import (
	"bytes"
	"crypto/tls"

	"github.com/plait-quic/plait/packet"
)

// note returns an entry for a session's Extra, which others may use as well.
func (h *Handshake) note(body []byte) []byte {
	return append(packet.AppendVarint([]byte("plait1"), uint64(*h.cfg.Version)), body...)
}

func (h *Handshake) readNote(session *tls.SessionState) (body []byte, ok bool) {
	for _, extra := range session.Extra {
		if body, ok = bytes.CutPrefix(extra, h.note(nil)); ok {
			return body, true
		}
	}
	return nil, false
}

// resumable reports whether a session was made under the handshake's version.
// https://www.rfc-editor.org/rfc/rfc9369#section-5
func (h *Handshake) resumable(session *tls.SessionState) bool {
	if session == nil {
		return false
	}
	_, ok := h.readNote(session)
	return ok
}

// clientTLS returns the configuration of a client that offers only resumable sessions.
func (h *Handshake) clientTLS() *tls.Config {
	if h.cfg.TLS.ClientSessionCache == nil {
		return h.cfg.TLS
	}
	config := h.cfg.TLS.Clone()
	config.ClientSessionCache = sessionCache{config.ClientSessionCache, h}
	return config
}

// A sessionCache is one handshake's view of a cache that others share.
type sessionCache struct {
	tls.ClientSessionCache
	handshake *Handshake
}

// Get returns a copy, since the handshake writes its say on 0-RTT into the session.
func (c sessionCache) Get(key string) (*tls.ClientSessionState, bool) {
	cached, ok := c.ClientSessionCache.Get(key)
	if !ok || cached == nil {
		return nil, false
	}
	ticket, session, err := cached.ResumptionState()
	if err != nil || !c.handshake.resumable(session) {
		return nil, false
	}
	copied, err := tls.NewResumptionState(ticket, new(*session))
	return copied, err == nil
}

// serverTLS returns the configuration of a server that accepts only resumable
// sessions. One that GetConfigForClient puts in its place may have ticket keys
// that cannot be told from here, so it resumes any version's, though without 0-RTT.
func (h *Handshake) serverTLS() *tls.Config {
	// This makes or rotates the automatic ticket keys, which a clone would
	// otherwise do for itself alone.
	_, _ = h.cfg.TLS.DecryptTicket(nil, tls.ConnectionState{})
	config, unwrap := h.cfg.TLS.Clone(), h.cfg.TLS.UnwrapSession
	if unwrap == nil {
		unwrap = config.DecryptTicket
	}
	config.UnwrapSession = func(ticket []byte, state tls.ConnectionState) (*tls.SessionState, error) {
		session, err := unwrap(ticket, state)
		if !h.resumable(session) {
			return nil, err
		}
		return session, err
	}
	return config
}

// A ticketSkipper reads past session tickets, the only messages that may follow
// the handshake.
// https://www.rfc-editor.org/rfc/rfc9001#section-6-5
type ticketSkipper struct {
	header    int // how many of a message's four header bytes have been read
	remaining int
}

func (t *ticketSkipper) skip(data []byte) (ok bool) {
	const newSessionTicket = 4
	for _, b := range data {
		switch {
		case t.header == 0 && b != newSessionTicket:
			return false
		case t.header == 0:
			t.header++
		case t.header < 4:
			t.header, t.remaining = t.header+1, t.remaining<<8|int(b)
		default:
			t.remaining--
		}
		if t.header == 4 && t.remaining == 0 {
			t.header = 0
		}
	}
	return true
}
