// Package moqt is Media over QUIC Transport, drafts 16, 18 and 19: sessions that
// publish and subscribe to tracks of objects.
//
// A [Session] does no I/O and has no lock or goroutine. It lives on the loop of
// its connection, on sockets or in netsim. Call its methods, and those of all
// that it hands out, on that loop only; none blocks, and none calls a handler
// before it returns. Any func of a handler may be nil. [Client] wraps a session
// for programs that would rather block.
//
// Payloads and properties are shared, not copied. Once passed in or handed out
// they never change, and anyone may keep them.
//
// The package may import transport and scheduler, and never momq, which plugs
// in as an [Extension].
package moqt
