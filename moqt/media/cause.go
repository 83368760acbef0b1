package media

import (
	"errors"

	"github.com/plait-quic/plait/moqt"
)

// A cause is why a request ended, as far as it decides what to do next.
type cause int

const (
	finished      cause = iota // the track has ended
	refused                    // asking again will not help
	publisherAway              // it may come back
	fellBehind                 // the relay would not wait for this end
	sessionOver                // or about to be
)

func causeOf(err error) cause {
	if done, ok := errors.AsType[*moqt.DoneError](err); ok {
		switch done.Status {
		case moqt.DoneInternalError, moqt.DoneGoingAway:
			return publisherAway
		case moqt.DoneTooFarBehind:
			return fellBehind
		default:
			return refused
		}
	}
	if refusal, ok := errors.AsType[*moqt.RequestError](err); ok {
		switch refusal.Code {
		case moqt.CodeInternalError, moqt.CodeTimeout, moqt.CodeDoesNotExist:
			return publisherAway
		case moqt.CodeGoingAway:
			return sessionOver
		default:
			return refused
		}
	}
	if reset, ok := errors.AsType[*moqt.ResetError](err); ok {
		switch reset.Code {
		case moqt.ResetTooFarBehind:
			return fellBehind
		case moqt.ResetGoingAway, moqt.ResetSessionClosed:
			return sessionOver
		default:
			return refused
		}
	}
	switch {
	case err == nil:
		return finished
	case errors.Is(err, moqt.ErrCanceled):
		return refused
	default:
		return sessionOver
	}
}
