package webtransport

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/webtransport/internal/h3"
)

// server is what only that end keeps.
type server struct {
	requests []*exchange // that are unanswered
	// nextRequest is the ID that follows the client's latest stream.
	nextRequest uint64
	// refusal is why the latest request for a session got none.
	refusal error
}

func (s *EventSession) receiveRequest(stream *transport.EventStream, head h3.Head) {
	if s.err != nil || len(s.server.requests) == maxRequests {
		reject(stream, h3.RequestRejected)
		return
	}
	x := &exchange{session: s, stream: stream, frames: h3.Splitter{Head: head}}
	s.server.requests = append(s.server.requests, x)
	stream.SetHandler(x)
	x.OnReadable(stream)
}

// answerWaiting takes up the requests that came before the client's settings.
func (s *EventSession) answerWaiting() {
	for _, x := range slices.Clone(s.server.requests) {
		if x.stage == awaitingSettings {
			x.answer(x.request)
			x.OnReadable(x.stream)
		}
	}
}

func (x *exchange) answer(r *h3.Request) {
	path, _, _ := strings.Cut(r.Path, "?")
	x.request = r
	switch {
	case r.AsksForSession():
		x.admit(r)
	case r.Method == h3.MethodConnect: // https://www.rfc-editor.org/rfc/rfc9220#section-3
		x.respond(501, "only WebTransport is implemented")
	case path != "/":
		x.respond(404, "there is only WebTransport here")
	case r.Method == h3.MethodGet || r.Method == h3.MethodHead:
		x.respond(200, "this is a WebTransport server")
	default:
		x.respond(405, "there is only WebTransport here", "allow", "CONNECT, GET, HEAD")
	}
}

// https://datatracker.ietf.org/doc/html/draft-ietf-webtrans-http3#name-creating-a-new-session
func (x *exchange) admit(r *h3.Request) {
	s, settings := x.session, x.session.control.peer.Settings
	switch {
	case settings == nil:
		x.stage = awaitingSettings
	case s.tunnel != nil || s.err != nil:
		x.fail(h3.RequestRejected.OnStream("a connection has one session"))
	case x.stream.WriteErr() != nil:
		x.fail(h3.RequestCanceled.OnStream("the client wants no answer"))
	case r.Upgrade == h3.LegacyToken && !settings.Legacy: // it means sessions in capsules today
		x.refuse(501, "sessions in capsules are not implemented")
	case !s.peerHasDatagrams() || r.Upgrade == h3.Token && !settings.WebTransport:
		err := h3.MessageError.OnStream("the client's settings lack WebTransport or datagrams")
		s.server.refusal = err
		x.fail(err)
	case !s.conn.TLS().HandshakeComplete: // https://www.rfc-editor.org/rfc/rfc8470#section-5.2
		x.refuse(425, "a session cannot begin in early data")
	case !s.config.AllowsOrigin(r.Origin):
		x.refuse(403, fmt.Sprintf("the origin %.200q is not allowed", r.Origin))
	default:
		x.accept(r)
	}
}

func (x *exchange) accept(r *h3.Request) {
	s, protocol := x.session, ""
	if ours := s.config.Protocols; len(ours) > 0 {
		i := slices.IndexFunc(ours, func(p string) bool { return slices.Contains(r.Protocols, p) })
		if i < 0 {
			x.refuse(406, "the client offers none of "+strings.Join(ours, ", "))
			return
		}
		protocol = ours[i]
	}
	if s.config.Admit != nil {
		if status := s.config.Admit(publicRequest(r)); status >= 400 && status <= 599 {
			x.refuse(status, "the request is not admitted")
			return
		}
	}
	s.server.requests = without(s.server.requests, x)
	s.tunnel, s.request, x.stage = x, r, readingCapsules
	send(x.stream, h3.AppendAcceptance(nil, r, protocol))
	s.open(protocol)
}

func (x *exchange) refuse(status int, reason string) {
	x.session.server.refusal = &RefusedError{status, reason}
	x.respond(status, reason)
}

// respond ends a request with a line of text, and has no need for the rest of it.
// https://www.rfc-editor.org/rfc/rfc9114#section-4.1-15
func (x *exchange) respond(status int, text string, fields ...string) {
	text += "\n"
	b := h3.AppendHeaders(nil, append([]string{
		":status", strconv.Itoa(status), "content-type", "text/plain;charset=utf-8",
		"content-length", strconv.Itoa(len(text)), "x-content-type-options", "nosniff",
	}, fields...)...)
	if x.request == nil || x.request.Method != h3.MethodHead {
		b = h3.AppendRecord(b, h3.FrameData, []byte(text))
	}
	x.finish()
	send(x.stream, b)
	x.stream.CloseWrite()
	x.stream.StopSending(uint64(h3.NoError))
}
