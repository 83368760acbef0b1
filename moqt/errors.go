package moqt

import (
	"errors"
	"time"
)

var (
	// ErrCanceled ends a request that this end canceled or refused.
	ErrCanceled = errors.New("canceled")
	// ErrClosed ends the requests of a session that closed without an error.
	ErrClosed = errors.New("the session is closed")
)

// A SessionError is why a session ended. Remote says that the peer ended it.
type SessionError struct {
	Code   SessionCode
	Reason string
	Remote bool
}

func (e *SessionError) Error() string {
	if e.Remote {
		return "the peer closed the session: " + describe(sessionNames, e.Code, e.Reason)
	}
	return "session closed: " + describe(sessionNames, e.Code, e.Reason)
}

// A RequestError is why a request was refused.
type RequestError struct {
	Code   RequestCode
	Reason string
	// Retry is how long to wait before asking again. Zero means do not.
	Retry time.Duration
	// RedirectURI and RedirectName say where to ask instead, with CodeRedirect.
	// Either is empty if it stays the same.
	RedirectURI  string
	RedirectName FullName
}

func (e *RequestError) Error() string {
	return "request refused: " + describe(requestNames, e.Code, e.Reason)
}

// A DoneError is why a subscription ended before its track did.
type DoneError struct {
	Status DoneStatus
	Reason string
}

func (e *DoneError) Error() string {
	return "subscription ended: " + describe(doneNames, e.Status, e.Reason)
}

// A ResetError says that the peer canceled a request or cut a stream short.
type ResetError struct{ Code ResetCode }

func (e *ResetError) Error() string { return "reset by the peer: " + describe(resetNames, e.Code, "") }
