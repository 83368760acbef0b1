package webtransport

import (
	"errors"
	"fmt"
	"net"
)

// A SessionError ends a session that an application closed.
type SessionError struct {
	Code   uint32
	Reason string
	// Remote says that the peer did.
	Remote bool
}

func (e *SessionError) Error() string {
	by := ""
	if e.Remote {
		by = " by the peer"
	}
	return fmt.Sprintf("session closed%s with code %d: %q", by, e.Code, e.Reason)
}

// Is has a local one match net.ErrClosed.
func (e *SessionError) Is(target error) bool { return !e.Remote && target == net.ErrClosed }

// A RefusedError ends a connection whose request for a session was refused.
type RefusedError struct {
	// Status is HTTP's. A redirection is not followed.
	Status int
	// Reason is known only to the server.
	Reason string
}

func (e *RefusedError) Error() string {
	if e.Reason == "" {
		return fmt.Sprintf("the server refused the session with HTTP status %d", e.Status)
	}
	return fmt.Sprintf("session refused with HTTP status %d: %s", e.Status, e.Reason)
}

var (
	// ErrUnsupported ends a connection to a server that has HTTP/3 and no more.
	ErrUnsupported = errors.New("the server does not support WebTransport")
	// ErrNoSession ends a connection on which none was opened in time.
	ErrNoSession = errors.New("no WebTransport session was opened")
	// ErrNotOpen refuses a call that comes before OnEstablished.
	ErrNotOpen = errors.New("the session is not open yet")
)

// An application's codes take a range of HTTP/3's, skipping those that are reserved.
// https://datatracker.ietf.org/doc/html/draft-ietf-webtrans-http3#name-resetting-data-streams
const firstCode, lastCode = 0x52e4a40fa8db, 0x52e5ac983162

// EncodeCode returns the code to reset or stop a stream of the event face with,
// so that the peer's application is told this one.
func EncodeCode(code uint32) uint64 { return firstCode + uint64(code) + uint64(code)/0x1e }

// DecodeCode returns the application's code in that of a transport.StreamError.
// There is none if the stream was ended by HTTP/3, or with its session.
func DecodeCode(wire uint64) (code uint32, ok bool) {
	if wire < firstCode || wire > lastCode || (wire-0x21)%0x1f == 0 {
		return 0, false
	}
	offset := wire - firstCode
	return uint32(offset - offset/0x1f), true
}
