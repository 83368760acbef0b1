package webtransport

import (
	"errors"
	"slices"

	"github.com/plait-quic/plait/transport/webtransport/internal/h3"
)

var errGoingAway = errors.New("the server is going away")

// ask sends a client's request, once the server has said that it may.
// https://datatracker.ietf.org/doc/html/draft-ietf-webtrans-http3#name-establishing-a-webtransport
func (s *EventSession) ask() {
	settings := s.control.peer.Settings
	if !s.conn.IsClient() || settings == nil || s.tunnel != nil || s.Err() != nil {
		return
	}
	if !settings.Connect || !s.peerHasDatagrams() || !settings.WebTransport && !settings.Legacy {
		s.giveUp(h3.RequirementsNotMet, ErrUnsupported)
		return
	}
	if !settings.WebTransport {
		s.request.Upgrade = h3.LegacyToken
	}
	headers, err := h3.AppendRequest(nil, s.request)
	if err != nil {
		s.giveUp(h3.NoError, err)
		return
	}
	x := &exchange{session: s}
	if x.stream, err = s.conn.OpenStream(x); err == nil { // or else OnStreamCredit asks again
		s.tunnel = x
		send(x.stream, headers)
	}
}

func (s *EventSession) peerHasDatagrams() bool {
	return s.control.peer.Settings.Datagrams && s.conn.MaxDatagramSize() > 0
}

func (x *exchange) receiveResponse(section []byte) *h3.Error {
	s := x.session
	switch r, err := h3.ParseResponse(section); {
	case err != nil:
		return err
	case r.Status < 200:
	case r.Status >= 300:
		x.stage = over
		s.giveUp(h3.NoError, &RefusedError{Status: r.Status})
	case len(s.config.Protocols) > 0 && !slices.Contains(s.config.Protocols, r.Protocol):
		// https://datatracker.ietf.org/doc/html/draft-ietf-webtrans-http3#name-application-protocol-negoti
		return h3.ALPNError.OnStream("the server chose none of the protocols offered")
	default:
		if len(s.config.Protocols) == 0 {
			r.Protocol = ""
		}
		x.stage = readingCapsules
		s.open(r.Protocol)
		x.OnWritable(x.stream)
	}
	return nil
}

// https://www.rfc-editor.org/rfc/rfc9114#section-5.2
func (s *EventSession) peerGoesAway() {
	if s.conn.IsClient() && !s.opened && (s.tunnel == nil || s.id() >= s.control.peer.Unprocessed) {
		s.giveUp(h3.NoError, errGoingAway)
	}
	s.draining()
}
