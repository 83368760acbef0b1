package moqt

import (
	"errors"
	"math"

	"github.com/plait-quic/plait/moqt/internal/wire"
	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/webtransport"
)

// A webLink carries a session in one of WebTransport's.
// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-webtransport
type webLink struct {
	linkEvents
	web *webtransport.EventSession
}

func (l *webLink) conn() *transport.EventConn { return l.web.Conn() }
func (*webLink) carriesURL() bool             { return true }

func (l *webLink) openStream(bidirectional bool, h transport.StreamHandler) (*transport.EventStream, error) {
	if bidirectional {
		return l.web.OpenStream(h)
	}
	return l.web.OpenUniStream(h)
}

func (l *webLink) sendDatagram(p []byte, order scheduler.Order, d scheduler.Directive) (scheduler.MessageID, error) {
	return l.web.SendDatagram(p, order, d)
}

// WebTransport's codes have 32 bits, and MoQT's 64.
func webCode[C ResetCode | SessionCode](code C) uint32 { return uint32(min(code, math.MaxUint32)) }

func (*webLink) encodeReset(code ResetCode) uint64 { return webtransport.EncodeCode(webCode(code)) }

func (*webLink) decodeReset(encoded uint64) ResetCode {
	if code, ok := webtransport.DecodeCode(encoded); ok {
		return ResetCode(code)
	}
	return ResetInternalError
}

func (l *webLink) close(code SessionCode, reason string) { l.web.Close(webCode(code), reason) }

func (l *webLink) OnEstablished(*transport.EventConn) {
	if s := l.session; !s.client {
		s.path = l.web.Request().Path
	}
	l.session.start(wire.ByALPN(l.web.Protocol()))
}

func (l *webLink) OnClosed(_ *transport.EventConn, err error) {
	if e, ok := errors.AsType[*webtransport.SessionError](err); ok {
		err = &SessionError{SessionCode(e.Code), e.Reason, e.Remote}
	}
	l.session.closed(err)
}
