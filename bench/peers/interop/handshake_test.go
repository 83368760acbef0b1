package interop

import (
	"bytes"
	"crypto/tls"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/quic-go/quic-go"

	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/netsim"
)

var (
	onlyV1, onlyV2 = []packet.Version{packet.Version1}, []packet.Version{packet.Version2}
	v2First        = []packet.Version{packet.Version2, packet.Version1}
)

func TestHandshake(t *testing.T) {
	eachPair(t, allPairs, func(w *world) {
		w.transfer(files(kiB))
		if len(w.trace(1).sent(fromServer, packet.Retry)) > 0 {
			w.Error("the server sent a Retry")
		}
	})
}

func TestLongRTT(t *testing.T) {
	eachPair(t, usualPairs, func(w *world) {
		w.editLink(func(c *netsim.LinkConfig) { c.RTT = 1500 * time.Millisecond })
		w.transfer(files(kiB))
		hellos := 0
		for _, f := range framesIn[*packet.Crypto](w.trace(1).sent(fromClient, packet.Initial)...) {
			if f.Offset == 0 {
				hellos++
			}
		}
		if hellos < 2 {
			w.Errorf("%d ClientHellos, though the answer took longer than a probe timeout", hellos)
		}
	})
}

func TestRetry(t *testing.T) {
	test := func(version packet.Version) func(*world) {
		return func(w *world) {
			w.clientOptions.versions, w.serverOptions.retry = []packet.Version{version}, true
			w.transfer(files(10 * kiB))
			trace := w.traceIn(version, 1)
			retries, initials := trace.sent(fromServer, packet.Retry), trace.sent(fromClient, packet.Initial)
			after := slices.IndexFunc(initials, func(p *seenPacket) bool { return len(p.Token) > 0 })
			if after < 1 || len(retries.where(func(p *seenPacket) bool { return bytes.Equal(p.Token, initials[after].Token) })) == 0 {
				w.Fatalf("no Initial returned the token of one of %d Retries", len(retries))
			}
			if initials[after].number <= initials[after-1].number {
				w.Error("the client began its packet numbers again")
			}
		}
	}
	t.Run("v1", func(t *testing.T) { eachPair(t, allPairs, test(packet.Version1)) })
	t.Run("v2", func(t *testing.T) { eachPair(t, usualPairs, test(packet.Version2)) })
}

func TestResumption(t *testing.T) {
	eachPair(t, usualPairs, func(w *world) {
		w.clientOptions.tls.ClientSessionCache = tls.NewLRUClientSessionCache(1)
		w.transfer(files(5 * kiB))
		w.transfer(files(10 * kiB))
		trace := w.trace(2)
		for i, c := range trace.connections() {
			if got := trace.of(c).hasCertificate(); got != (i == 0) {
				w.Errorf("certificate in handshake %d: %t", i+1, got)
			}
		}
	})
}

// earlyRequests fetches 40 files with long names on a resumed connection. It returns
// how many bytes the names have, and how many went in 0-RTT packets and 1-RTT streams.
func earlyRequests(w *world, between func()) (names, early, late int, server conn) {
	w.Helper()
	const count, nameLen = 40, 250
	w.clientOptions.tls.ClientSessionCache = tls.NewLRUClientSessionCache(1)
	w.clientOptions.early, w.serverOptions.early = true, true
	w.transfer(files(10 * kiB))
	between()
	requests := files(slices.Repeat([]int{32}, count)...)
	for i, f := range requests {
		requests[i] += file(strings.Repeat("x", nameLen-len(f)))
	}
	_, server = w.transfer(requests)
	trace := w.trace(2)
	for _, p := range trace.sent(fromClient, packet.ZeroRTT) {
		early += p.Len
	}
	return count * nameLen, early, trace.of(trace.connections()[1]).sent(fromClient, packet.OneRTT).streamBytes(), server
}

func usedEarlyData(c conn) bool {
	if c, ok := c.(quicGoConn); ok {
		return c.ConnectionState().Used0RTT
	}
	return c.(plaitConn).Stats().EarlyData
}

func TestZeroRTT(t *testing.T) {
	eachPair(t, usualPairs, func(w *world) {
		names, early, late, server := earlyRequests(w, func() {})
		if early < names/2 || late > names/2 || !usedEarlyData(server) {
			w.Errorf("%d bytes in 0-RTT and %d in 1-RTT; accepted: %t", early, late, usedEarlyData(server))
		}
	})
}

// quic-go's client leaves it to the application to send its requests again.
func TestZeroRTTRefused(t *testing.T) {
	eachPair(t, []pair{{plait, quicGo}, {plait, plait}}, func(w *world) {
		w.serverOptions.tls.SetSessionTicketKeys([][32]byte{{1}})
		names, early, late, server := earlyRequests(w, func() {
			w.serverOptions.early = false
			w.restartServer()
		})
		if early < names/2 || late < names || usedEarlyData(server) {
			w.Errorf("%d bytes in 0-RTT and %d in 1-RTT; accepted: %t", early, late, usedEarlyData(server))
		}
	})
}

func TestVersionNegotiation(t *testing.T) {
	wantNegotiation := func(w *world, trace trace) {
		first := trace[0]
		if !slices.ContainsFunc(trace.sent(fromServer, packet.VersionNegotiation), func(p *seenPacket) bool {
			return bytes.Equal(p.Source, first.Dest) && bytes.Equal(p.Dest, first.Source)
		}) {
			w.Error("no Version Negotiation packet answers the first Initial")
		}
	}
	t.Run("common version", func(t *testing.T) {
		eachPair(t, append([]pair{{plait, xNet}}, usualPairs...), func(w *world) {
			w.clientOptions.versions, w.serverOptions.versions = v2First, onlyV1
			w.transfer(files(kiB))
			wantNegotiation(w, w.trace(1))
		})
	})
	t.Run("none", func(t *testing.T) {
		eachPair(t, usualPairs, func(w *world) {
			w.clientOptions.versions, w.serverOptions.versions = onlyV1, onlyV2
			_, err := w.tryDial()
			if _, theirs := errors.AsType[*quic.VersionNegotiationError](err); !theirs && !errors.Is(err, transport.ErrNoVersion) {
				w.Errorf("dialling ended with %v", err)
			}
			wantNegotiation(w, w.capture.decode())
		})
	})
}

func TestV2(t *testing.T) {
	test := func(client []packet.Version, first, final packet.Version) func(*world) {
		return func(w *world) {
			w.clientOptions.versions, w.serverOptions.versions = client, v2First
			w.transfer(files(kiB))
			trace := w.traceIn(final, 1)
			hello := trace.sent(fromServer, packet.Initial).where(has[*packet.Crypto]).versions()
			if trace[0].Version != first || !slices.Equal(hello, []packet.Version{final}) {
				w.Errorf("the client began with %#x and the server answered with %#x", trace[0].Version, hello)
			}
			if len(trace.sent(fromServer, packet.VersionNegotiation)) > 0 {
				w.Error("the choice cost a round trip")
			}
		}
	}
	// quic-go has version 2, but not the compatible negotiation of RFC 9368.
	t.Run("compatible", func(t *testing.T) { eachPair(t, twoPlaits, test(nil, packet.Version1, packet.Version2)) })
	t.Run("not understood", func(t *testing.T) { eachPair(t, withQuicGo, test(nil, packet.Version1, packet.Version1)) })
	t.Run("from the start", func(t *testing.T) { eachPair(t, usualPairs, test(onlyV2, packet.Version2, packet.Version2)) })
}
