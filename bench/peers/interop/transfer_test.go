package interop

import (
	"crypto/tls"
	"slices"
	"testing"
	"time"

	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/transport/netsim"
)

func TestTransfer(t *testing.T) {
	eachPair(t, allPairs, func(w *world) {
		w.clientOptions.window = 128 * kiB
		_, server := w.transfer(files(2*miB, 3*miB, 5*miB))
		sent := w.trace(1).sent(fromClient, packet.OneRTT)
		if len(sent.where(has[*packet.MaxData])) == 0 || len(sent.where(has[*packet.MaxStreamData])) == 0 {
			w.Error("the client did not have to raise both its windows")
		}
		closes := framesIn[*packet.ConnectionClose](sent...)
		if len(closes) == 0 || closes[0].Code != 0 {
			w.Errorf("the client closed with %+v", closes)
		}
		start := time.Now()
		if _, err := server.accept(w.ctx); err == nil || time.Since(start) > time.Second {
			w.Errorf("the server did not hear the close: %v", err)
		}
	})
}

func TestMultiplexing(t *testing.T) {
	eachPair(t, allPairs, func(w *world) {
		const count, highestFirstLimit = 1999, 1000
		w.transfer(files(slices.Repeat([]int{32}, count)...))
		limits := framesIn[*packet.MaxStreams](w.trace(1).sent(fromServer, packet.OneRTT)...)
		if len(limits) == 0 || limits[0].Max > highestFirstLimit {
			w.Error("the server allowed too many streams from the start")
		}
	})
}

// Go prefers ChaCha20 only on a processor without AES, and decides that at start-up.
func TestChaCha20(t *testing.T) {
	if !inChild(t, nil, "GODEBUG=cpu.aes=off") {
		return
	}
	eachPair(t, usualPairs, func(w *world) {
		w.transfer(files(3 * miB))
		w.wantSuite(w.trace(1), tls.TLS_CHACHA20_POLY1305_SHA256)
	})
}

// wantSuite checks which cipher opens the 1-RTT packets.
func (f *fixture) wantSuite(t trace, suite uint16) {
	f.Helper()
	for _, dir := range []netsim.Direction{fromClient, fromServer} {
		got := distinct(t.sent(dir, packet.OneRTT).opened(), func(p *seenPacket) string { return tls.CipherSuiteName(p.suite) })
		if want := tls.CipherSuiteName(suite); !slices.Equal(got, []string{want}) {
			f.Errorf("packets going %v are protected with %v, want %s", dir, got, want)
		}
	}
}

// quic-go updates by itself after 100 packets, and a second Plait is told to.
func TestKeyUpdate(t *testing.T) {
	eachPair(t, usualPairs, func(w *world) {
		var dir netsim.Direction
		w.transferWhile(files(3*miB), func(client, server conn) {
			var ours plaitConn
			var theirs conn
			ours, theirs, dir = ends(client, server)
			if theirs, ok := theirs.(plaitConn); ok {
				theirs.UpdateKeys()
			}
			for range 2 {
				time.Sleep(time.Second)
				ours.UpdateKeys()
			}
		})
		if got, want := w.trace(1).keyUpdates(), []netsim.Direction{1 - dir, dir, dir}; !slices.Equal(got, want) {
			w.Errorf("updates began going %v, want %v", got, want)
		}
	})
}

// keyUpdates returns who began each update that the other end followed.
func (t trace) keyUpdates() (leaders []netsim.Direction) {
	for n := uint64(1); ; n++ {
		senders := distinct(t.where(func(p *seenPacket) bool { return p.keyUpdates == n }), func(p *seenPacket) netsim.Direction { return p.dir })
		if len(senders) < 2 {
			return leaders
		}
		leaders = append(leaders, senders[0])
	}
}
