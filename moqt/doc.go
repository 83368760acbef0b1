// Package moqt is Media over QUIC Transport, drafts 16, 18 and 19: sessions that
// publish and subscribe to tracks of objects.
//
// Most programs call [Dial]. Its [Client] blocks, and hands out a [Writer] to
// publish a track and a [Reader] to subscribe to one or to fetch from it.
//
// Servers, and programs with many sessions, use the event face under it:
// [Connect] and [Serve] give a [Session]. Each request has a type for the end
// that makes it, and one that the other end's [Handler] gets:
//
//	                     made by us          made by the peer
//	SUBSCRIBE            Subscription        Publication
//	PUBLISH              Publication         Subscription
//	FETCH                Fetch               FetchRequest
//	TRACK_STATUS         StatusQuery         StatusRequest
//	PUBLISH_NAMESPACE    Announcement        Announcement
//	SUBSCRIBE_NAMESPACE  PrefixSubscription  PrefixRequest
//	SUBSCRIBE_TRACKS     PrefixSubscription  PrefixRequest
//
// A [Track] sends what is written to it to all its publications.
//
// A Session does no I/O and has no lock or goroutine. It lives on the loop of
// its connection, on sockets or in netsim. Call its methods, and those of all
// that it hands out, on that loop only; none blocks, and none calls a handler
// before it returns. Any func of a handler may be nil.
//
// Payloads and properties are shared, not copied. Once passed in or handed out
// they never change, and anyone may keep them.
//
// The package may import transport and scheduler, and never momq, which plugs
// in as an [Extension].
package moqt
