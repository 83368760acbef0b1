// Package token issues and verifies the signed, expiring tokens that say who may
// publish, subscribe and install MoMQ rules, per namespace prefix. A [Gate]
// enforces them in a relay.
//
// A token is a JSON Web Token, so any JOSE library can issue one. Tokens and key
// files carry a version, and docs/tokens.md gives both formats.
//
// The package may import moqt, moqt/relay and what lies below them.
package token
