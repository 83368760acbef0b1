package crypto

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"

	"github.com/plait-quic/plait/packet"
)

const (
	errUnexpectedMessage tls.AlertError = 10
	errInternal          tls.AlertError = 80
	errNoProtocol        tls.AlertError = 120
)

// A Handshake runs TLS for one connection, a step at a time. A step touches
// nothing but the handshake, so it can run away from the connection's loop.
// https://www.rfc-editor.org/rfc/rfc9001#section-4
type Handshake struct {
	cfg     HandshakeConfig
	conn    *tls.QUICConn
	started bool
	peer    []byte // its transport parameters
	tickets ticketSkipper
}

// HandshakeConfig configures a [Handshake].
type HandshakeConfig struct {
	TLS    *tls.Config
	Client bool
	// Params returns this end's transport parameters, during a step. A server
	// is given the client's.
	Params func(peer []byte) []byte
	// EarlyData allows 0-RTT.
	EarlyData bool
	// Limits identifies what a server promises to 0-RTT clients. It accepts
	// early data only with tickets that were issued under the same.
	// https://www.rfc-editor.org/rfc/rfc9000#section-7.4.1
	Limits []byte
	// Version ties session tickets to a version of QUIC. A server's Params may
	// change what it points to.
	// https://www.rfc-editor.org/rfc/rfc9369#section-5
	Version *packet.Version
}

// A Progress is the outcome of a step.
type Progress struct {
	// Events are crypto/tls's, with data of their own. The Data of a
	// QUICResumeSession event are the server's remembered transport parameters.
	Events []tls.QUICEvent
	State  tls.ConnectionState
	// Err is the [*packet.Error] that ends the connection.
	Err error
}

// NewHandshake returns a handshake that has yet to take its first step.
func NewHandshake(cfg HandshakeConfig) *Handshake {
	h := &Handshake{cfg: cfg}
	if cfg.Client {
		h.conn = tls.QUICClient(&tls.QUICConfig{TLSConfig: h.clientTLS(), EnableSessionEvents: true})
	} else {
		h.conn = tls.QUICServer(&tls.QUICConfig{TLSConfig: h.serverTLS(), EnableSessionEvents: true})
	}
	return h
}

// Step hands TLS the peer's next bytes at one level. A client's first step has none.
func (h *Handshake) Step(level tls.QUICEncryptionLevel, data []byte) Progress {
	var p Progress
	if err := h.step(&p, level, data); err != nil {
		alert, ok := errors.AsType[tls.AlertError](err)
		if !ok {
			alert = errInternal
		}
		p.Err = &packet.Error{Code: packet.CryptoError + packet.ErrorCode(alert), Reason: alert.Error(), Cause: err}
	}
	return p
}

// Cheap reports whether the steps that remain cost next to nothing.
func (h *Handshake) Cheap() bool { return h.conn == nil }

func (h *Handshake) step(p *Progress, level tls.QUICEncryptionLevel, data []byte) error {
	if h.conn == nil {
		if !h.cfg.Client || !h.tickets.skip(data) {
			return errUnexpectedMessage
		}
		return nil
	}
	if !h.started {
		h.started = true
		if err := h.conn.Start(context.Background()); err != nil {
			return err
		}
	}
	if len(data) > 0 {
		if err := h.conn.HandleData(level, data); err != nil {
			return err
		}
	}
	for {
		e := h.conn.NextEvent()
		if e.Kind == tls.QUICNoEvent {
			p.State = h.conn.ConnectionState()
			if p.State.HandshakeComplete && (!h.cfg.Client || h.cfg.TLS.ClientSessionCache == nil) {
				// Nothing of use can follow, and TLS holds kilobytes.
				h.conn, h.peer = nil, nil
			}
			return nil
		}
		e.Data = bytes.Clone(e.Data)
		if err := h.handle(&e); err != nil {
			return err
		}
		p.Events = append(p.Events, e)
	}
}

func (h *Handshake) handle(e *tls.QUICEvent) error {
	switch e.Kind {
	case tls.QUICErrorEvent:
		return e.Err
	case tls.QUICTransportParameters:
		h.peer = e.Data
	case tls.QUICTransportParametersRequired:
		h.conn.SetTransportParameters(h.cfg.Params(h.peer))
	case tls.QUICResumeSession:
		note, ok := h.readNote(e.SessionState)
		ok = ok && h.cfg.EarlyData && (h.cfg.Client || bytes.Equal(note, h.cfg.Limits))
		e.SessionState.EarlyData = e.SessionState.EarlyData && ok
		e.Data = note
	case tls.QUICStoreSession:
		e.SessionState.Extra = append(e.SessionState.Extra, h.note(h.peer))
		return h.conn.StoreSession(e.SessionState)
	case tls.QUICHandshakeDone:
		if h.conn.ConnectionState().NegotiatedProtocol == "" {
			// https://www.rfc-editor.org/rfc/rfc9001#section-8.1
			return errNoProtocol
		}
		if !h.cfg.Client {
			return h.conn.SendSessionTicket(tls.QUICSessionTicketOptions{
				EarlyData: h.cfg.EarlyData,
				Extra:     [][]byte{h.note(h.cfg.Limits)},
			})
		}
	}
	return nil
}

// Close ends the goroutine of an unfinished handshake. No step may be running.
func (h *Handshake) Close() {
	if h.started && h.conn != nil {
		h.conn.Close()
	}
}
