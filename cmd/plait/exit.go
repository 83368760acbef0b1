package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/plait-quic/plait/cmd/plait/internal/moqinterop"
)

const (
	exitOK      = 0
	exitFailure = 1
	exitUsage   = 2
	// exitUnsupported is what the interop runner expects for a case that a client lacks.
	exitUnsupported = 127
)

// A usageError is the user's to mend: a bad command line or a bad file.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

// usagef is fmt.Errorf for errors that end the program with exitUsage.
func usagef(format string, args ...any) error {
	return usageError{fmt.Errorf(format, args...)}
}

func exitStatus(ctx context.Context, err error) int {
	switch {
	case err == nil:
		return exitOK
	case ctx.Err() != nil && (errors.Is(err, context.Canceled) || errors.Is(err, context.Cause(ctx))):
		return exitOK // a signal is how a user ends a relay or a live stream
	case errors.Is(err, moqinterop.ErrUnknownCase):
		return exitUnsupported
	case errors.As(err, new(usageError)):
		return exitUsage
	default:
		return exitFailure
	}
}

// oneLine keeps a message, which may quote a peer, from breaking lines or steering the terminal.
func oneLine(s string) string {
	return strings.Join(strings.FieldsFunc(s, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " ")
}
