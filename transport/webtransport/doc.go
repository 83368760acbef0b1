// Package webtransport is WebTransport over HTTP/3, which is how a browser speaks
// QUIC. A session has a connection to itself, so paths, schedulers and directives
// work in it as they do on native QUIC.
//
// Like package transport it has two faces. [Dial] and [Listen] give a blocking
// [Session]. [Connect] and [Upgrade] give an [EventSession], which calls a
// transport.Handler on its loop, and whose streams are the transport's own.
//
// Of Plait's packages it imports packet, scheduler and transport.
package webtransport
