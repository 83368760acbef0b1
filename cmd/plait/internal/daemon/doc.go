// Package daemon is plait relay: it reads the operator's configuration, and puts
// the relay together with MoMQ, tokens, metrics and HTTP. docs/relay.md is its manual.
//
// It may import any of Plait's packages but bench.
package daemon
