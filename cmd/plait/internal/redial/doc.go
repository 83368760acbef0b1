// Package redial keeps a client in a session with its relay: it follows GOAWAY,
// and dials again when the session is lost.
//
// It may import moqt and transport.
package redial
