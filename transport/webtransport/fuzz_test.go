package webtransport_test

import (
	"slices"
	"testing"
	"time"

	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/netsim"
	"github.com/plait-quic/plait/transport/webtransport/internal/h3"
)

// A script is steps of a stream's number, an action and a count, each with so many bytes.
// After a number from 0xf0 the connection is closed, in the same batch.
func FuzzPeer(f *testing.F) {
	step := func(stream, action byte, b []byte) []byte { return append([]byte{stream, action, byte(len(b))}, b...) }
	rest := slices.Concat(step(3, 0, unhex("4054 00 aa")), step(2, 1, unhex("4041 00 bb")), step(0, 4, unhex("00 cc")),
		step(0, 1, capsule(h3.CapsuleClose, h3.CloseBody(1, "bye"))))
	f.Add(true, slices.Concat(step(1, 0, clientControl), step(0, 0, connect), rest))
	f.Add(false, slices.Concat(step(1, 0, serverControl), step(0, 0, accepted), rest))
	f.Add(true, slices.Concat(step(2, 2, connect), step(0, 3, connect), step(3, 0, unhex("02 20")), step(1, 0, clientControl)))
	f.Add(true, step(0xf0, 0, unhex("00 01 ff")))
	f.Fuzz(func(t *testing.T, client bool, script []byte) {
		w := newWorld(t, netsim.LinkConfig{RTT: 20 * time.Millisecond})
		var e, victim *end
		if client {
			w.serve(nil)
			e = w.bareClient()
			victim = w.server
		} else {
			e = w.bareServer(nil)
			victim = w.client
		}
		var streams [8]*transport.EventStream
		for ; len(script) >= 3 && len(script) >= 3+int(script[2]) && e.closed == nil; script = script[3+int(script[2]):] {
			for _, s := range e.streams {
				if s.ID() == 0 {
					streams[0] = s.EventStream
				}
			}
			e.do(func() {
				i, p := script[0]%8, script[3:3+int(script[2])]
				if script[1]%5 == 4 {
					_, _ = e.conn.SendDatagram(p, scheduler.Order{}, scheduler.Directive{})
					return
				}
				if streams[i] == nil {
					streams[i] = e.start(i%2 == 0).EventStream
				}
				s := streams[i]
				_, _ = s.Write(p)
				[]func(){func() {}, s.CloseWrite, func() { s.Reset(0) }, func() { s.StopSending(0) }}[script[1]%5]()
			})
			if script[0] >= 0xf0 {
				e.do(func() { e.conn.Close(uint64(h3.NoError), "") })
				break
			}
			w.RunFor(time.Duration(1-script[1]>>7) * 50 * time.Millisecond)
		}
		w.RunFor(13 * time.Second)
		victim.do(func() {
			if victim.closed == nil && (!victim.open || victim.session.Err() != nil) {
				t.Errorf("a connection lasts without a session: %v", victim.session.Err())
			}
		})
	})
}
