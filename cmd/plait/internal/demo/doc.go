// Package demo shows what steering by rules does to live video. It plays one
// stream through a relay to two subscribers, over loopback sockets and emulated
// Starlink and WiFi links, and sets their latency and cost side by side.
//
// The package imports lab, which does the work, and moqt/media.
package demo
