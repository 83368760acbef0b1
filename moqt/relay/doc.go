// Package relay is a MoQT relay: it subscribes once to each track that anyone
// wants, fans its objects out as they arrive, and answers fetches from a bounded
// cache. It never looks into a payload.
//
// No object meets a lock or a goroutine of the relay's. Each loop of its endpoint owns a shard
// of the state, and loops talk through their mailboxes. An object passes three
// places, which may be on one loop or on three:
//
//	source  the subscription to one publisher, on that session's loop
//	hub     one per track, on the loop that its name hashes to: it merges the
//	        sources, caches, and sends one message to each loop with subscribers
//	edge    one per track and loop: it writes to that loop's subscribers
//
// All three share the one copy of the payload. Every shard has its own replica of
// the routes: who publishes what, here or beyond an upstream relay.
//
// The package may import moqt and what lies below it.
package relay
