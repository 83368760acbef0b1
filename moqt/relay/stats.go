package relay

import "sync/atomic"

// Stats are a relay's figures.
type Stats struct {
	// These say how things stand. Upstreams are those that are connected, and
	// do not count among the Sessions.
	Sessions, Upstreams, Namespaces, Tracks, Subscriptions, CacheBytes int64

	// The rest count from the start. Objects and Bytes of payload came from
	// publishers, and ObjectsOut and BytesOut are those times their subscribers.
	Objects, Bytes, ObjectsOut, BytesOut int64
	// TooFarBehind counts the subscriptions that were ended for their backlog.
	TooFarBehind int64
	// A session is refused for one of the limits.
	SessionsAccepted, SessionsRefused int64
	// Of the peers' Requests, so many were Unauthorized from the start, and so
	// many lost their grant later. Expired also counts what followed from them.
	Requests, Unauthorized, Expired int64
	// Fetches came from subscribers, and Fills went to publishers for what the cache lacked.
	Fetches, Fills int64
	// UpstreamDials counts the attempts to connect to an upstream relay.
	UpstreamDials int64
}

// counters are one shard's part of the figures, so that loops share no cache line.
type counters struct {
	sessions, upstreams, namespaces, tracks, subscriptions atomic.Int64
	objects, bytes, objectsOut, bytesOut, tooFarBehind     atomic.Int64
	sessionsAccepted, sessionsRefused                      atomic.Int64
	requests, unauthorized, expired                        atomic.Int64
	fetches, fills, upstreamDials                          atomic.Int64
}

// Stats returns the relay's figures.
func (r *Relay) Stats() Stats {
	stats := Stats{CacheBytes: r.cached.Load()}
	for _, s := range r.shards {
		c := &s.counters
		stats.Sessions += c.sessions.Load()
		stats.Upstreams += c.upstreams.Load()
		stats.Namespaces += c.namespaces.Load()
		stats.Tracks += c.tracks.Load()
		stats.Subscriptions += c.subscriptions.Load()
		stats.Objects += c.objects.Load()
		stats.Bytes += c.bytes.Load()
		stats.ObjectsOut += c.objectsOut.Load()
		stats.BytesOut += c.bytesOut.Load()
		stats.TooFarBehind += c.tooFarBehind.Load()
		stats.SessionsAccepted += c.sessionsAccepted.Load()
		stats.SessionsRefused += c.sessionsRefused.Load()
		stats.Requests += c.requests.Load()
		stats.Unauthorized += c.unauthorized.Load()
		stats.Expired += c.expired.Load()
		stats.Fetches += c.fetches.Load()
		stats.Fills += c.fills.Load()
		stats.UpstreamDials += c.upstreamDials.Load()
	}
	return stats
}
