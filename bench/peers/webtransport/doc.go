// Package webtransport tests Plait's WebTransport against webtransport-go in both
// roles, and the relay's HTTP/3 against ngtcp2's client, all over loopback. It
// has only tests.
package webtransport
