package engine_test

import (
	"slices"
	"testing"
	"time"

	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport/internal/paths"
)

// overtake has path 0's packets in flight declared lost, by acknowledging three later ones.
func (p *peer) overtake() {
	first := p.space().expected()
	for p.space().expected() < first+3 {
		p.send(&packet.ImmediateAck{})
	}
	p.send(p.ackOf(first))
}

// timeOut waits for the next probe.
func (p *peer) timeOut() {
	all[*packet.Ping](p)
	await[*packet.Ping](p)
}

// lossAndTimeout runs a test with each way in which packets come to be sent again.
func lossAndTimeout(t *testing.T, test func(t *testing.T, lose func(*peer))) {
	t.Run("loss", func(t *testing.T) { test(t, (*peer).overtake) })
	t.Run("timeout", func(t *testing.T) { test(t, (*peer).timeOut) })
}

func (p *peer) sentAgain(f packet.Frame) bool {
	p.wait(time.Millisecond)
	return slices.ContainsFunc(all[packet.Frame](p), func(s sent[packet.Frame]) bool { return same(s.frame, f) })
}

// https://www.rfc-editor.org/rfc/rfc9000#section-13.3
func TestFramesAreSentAgainUntilAcknowledged(t *testing.T) {
	fill := func(p *peer) {
		p.send(&packet.Stream{ID: p.peerStream(0), Data: zeros(streamWindow)})
		p.app.streams[p.peerStream(0)].Discard(streamWindow)
	}
	// Each case has a client send a frame, which it returns.
	for name, c := range map[string]struct {
		option  option
		provoke func(*peer) packet.Frame
	}{
		"STREAM": {nil, func(p *peer) packet.Frame {
			p.open([]byte("hello"))
			return &packet.Stream{Data: []byte("hello")}
		}},
		"FIN alone": {nil, func(p *peer) packet.Frame {
			s, _ := p.open(zeros(5))
			p.settle()
			s.CloseWrite()
			return &packet.Stream{Offset: 5, Fin: true}
		}},
		"RESET_STREAM": {nil, func(p *peer) packet.Frame {
			s, _ := p.open(zeros(5))
			p.must(s.Reset(7, 0))
			return &packet.ResetStream{Code: 7, FinalSize: 5}
		}},
		"RESET_STREAM_AT": {nil, func(p *peer) packet.Frame {
			s, _ := p.open(zeros(5))
			p.must(s.Reset(7, 3))
			return &packet.ResetStream{Code: 7, FinalSize: 5, ReliableSize: 3}
		}},
		"STOP_SENDING": {nil, func(p *peer) packet.Frame {
			s, _ := p.open(nil)
			s.StopSending(7)
			return &packet.StopSending{Code: 7}
		}},
		"MAX_DATA": {nil, func(p *peer) packet.Frame {
			fill(p)
			return &packet.MaxData{Max: streamWindow + connWindow}
		}},
		"MAX_STREAM_DATA": {nil, func(p *peer) packet.Frame {
			fill(p)
			return &packet.MaxStreamData{ID: p.peerStream(0), Max: 2 * streamWindow}
		}},
		"MAX_STREAMS": {nil, func(p *peer) packet.Frame {
			p.send(&packet.Stream{ID: p.peerStream(0) + uni, Fin: true})
			_ = p.app.streams[p.peerStream(0)+uni].ReadErr() // hearing it ends the stream
			return &packet.MaxStreams{Uni: true, Max: maxStreams + 1}
		}},
		"DATA_BLOCKED": {func(p *peer) { p.params.MaxData = 3 }, func(p *peer) packet.Frame {
			p.open(zeros(5))
			return &packet.DataBlocked{Max: 3}
		}},
		"STREAM_DATA_BLOCKED": {func(p *peer) { p.params.MaxStreamDataBidiRemote = 3 }, func(p *peer) packet.Frame {
			p.open(zeros(5))
			return &packet.StreamDataBlocked{Max: 3}
		}},
		"STREAMS_BLOCKED": {func(p *peer) { p.params.MaxStreamsUni = 0 }, func(p *peer) packet.Frame {
			_, _ = p.conn.OpenStream(false) // it is refused
			return &packet.StreamsBlocked{Uni: true}
		}},
		"NEW_CONNECTION_ID": {singlePath, func(p *peer) packet.Frame {
			p.send(&packet.RetireConnectionID{Sequence: 1})
			return &packet.NewConnectionID{Sequence: uint64(p.host.last - 1), ID: p.host.last.ConnID(), Token: p.host.Token(p.host.last)}
		}},
		"RETIRE_CONNECTION_ID": {singlePath, func(p *peer) packet.Frame {
			p.send(newID(0, 1, 1))
			return &packet.RetireConnectionID{}
		}},
		"PATH_NEW_CONNECTION_ID": {nil, func(p *peer) packet.Frame {
			p.send(&packet.RetireConnectionID{Multipath: true, Path: 1})
			return &packet.NewConnectionID{Multipath: true, Path: 1, Sequence: 1, ID: p.host.last.ConnID(), Token: p.host.Token(p.host.last)}
		}},
		"PATH_RETIRE_CONNECTION_ID": {nil, func(p *peer) packet.Frame {
			p.send(newID(1, 0, 0), newID(1, 1, 1))
			return &packet.RetireConnectionID{Multipath: true, Path: 1}
		}},
		"PATH_STATUS": {nil, func(p *peer) packet.Frame {
			p.must(p.conn.SetPathBackup(0, true))
			return &packet.PathStatus{Backup: true}
		}},
		"PATH_ABANDON": {nil, func(p *peer) packet.Frame {
			p.addPath(1)
			p.must(p.conn.AbandonPath(p.now, 1))
			return &packet.PathAbandon{Path: 1, Code: packet.ApplicationAbandonPath}
		}},
		"MAX_PATH_ID": {nil, func(p *peer) packet.Frame {
			p.send(&packet.PathAbandon{Path: 1})
			p.settle()
			p.until(func() bool { return slices.ContainsFunc(p.unread, is[*packet.MaxPathID]) })
			return &packet.MaxPathID{Max: maxPaths}
		}},
		"PATHS_BLOCKED": {func(p *peer) { p.params.MaxPathID = new(uint64(0)) }, func(p *peer) packet.Frame {
			_, err := p.conn.OpenPath(p.now, paths.Spec{Route: p.routeOf(1)})
			p.must(err)
			return &packet.PathsBlocked{}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			lossAndTimeout(t, func(t *testing.T, lose func(*peer)) {
				p := connect(t, client, c.option)
				f := c.provoke(p)
				p.want(f)
				lose(p)
				equal(p, "sent again", p.sentAgain(f), true)
				p.settle()
				p.open(zeros(1))
				p.overtake()
				equal(p, "sent once acknowledged", p.sentAgain(f), false)
				p.wantOpen()
			})
		})
	}
}

func TestServerRepeatsTheEndOfItsHandshake(t *testing.T) {
	lossAndTimeout(t, func(t *testing.T, lose func(*peer)) {
		p := newPeer(t, server)
		p.start()
		p.exchangeFinished()
		p.unread = nil
		lose(p)
		p.wait(time.Millisecond)
		next[*packet.HandshakeDone](p)
		next[*packet.NewToken](p)
		equal(p, "packet of the session ticket", next[*packet.Crypto](p).kind, packet.OneRTT)
	})
}

func TestAckFrequencyIsSentAgain(t *testing.T) {
	p := connect(t, server, func(p *peer) { p.params.MinAckDelay = new(uint64(1000)) })
	p.open(zeros(2 << 20))
	for !slices.ContainsFunc(p.unread, is[*packet.AckFrequency]) {
		p.wantOpen()
		p.wait(rtt)
		p.ack()
		p.wait(time.Millisecond)
	}
	first := next[*packet.AckFrequency](p)
	p.wait(rtt)
	p.send(p.ackOf(first.number + 1))
	p.wait(rtt)
	if again := next[*packet.AckFrequency](p); again.frame.Sequence < first.frame.Sequence {
		t.Errorf("request %+v follows %+v", again.frame, first.frame)
	}
}

func TestWhatIsNotSentAgain(t *testing.T) {
	lossAndTimeout(t, func(t *testing.T, lose func(*peer)) {
		p := connect(t, client, func(p *peer) { p.params.MaxStreamDataBidiRemote = 3 })
		s, id := p.open(zeros(5))
		s.StopSending(1)
		_, err := p.conn.SendDatagram(zeros(1), scheduler.Order{}, &scheduler.Directive{})
		p.must(err)
		p.send(&packet.PathChallenge{})
		next[*packet.StopSending](p)
		next[*packet.StreamDataBlocked](p)
		next[*packet.Datagram](p)
		next[*packet.PathResponse](p)

		p.send(&packet.ResetStream{ID: id}, &packet.StopSending{ID: id})
		p.unread = nil
		lose(p)
		p.wait(rtt / 2)
		none[*packet.Stream](p)
		none[*packet.StopSending](p)
		none[*packet.StreamDataBlocked](p)
		none[*packet.Datagram](p)
		none[*packet.PathResponse](p)
	})
}

// https://www.rfc-editor.org/rfc/rfc9002#section-6.1.2
func TestLossByTime(t *testing.T) {
	p := connect(t, client)
	p.open(zeros(1))
	p.open(zeros(2))
	first, second := next[*packet.Stream](p), next[*packet.Stream](p)
	p.wait(rtt)
	p.send(p.ackOf(second.number))
	again := await[*packet.Stream](p)
	equal(p, "stream", again.frame.ID, first.frame.ID)
	equal(p, "time until the loss", again.at.Sub(first.at), rtt*9/8)
}

// https://www.rfc-editor.org/rfc/rfc9002#section-6.2.1
func TestProbesBackOff(t *testing.T) {
	p := connect(t, client)
	p.open(zeros(1))
	var gaps []time.Duration
	for range 3 {
		start := p.now
		p.timeOut()
		gaps = append(gaps, p.now.Sub(start))
	}
	if gaps[0] <= rtt+maxAckDelay || gaps[1] != 2*gaps[0] || gaps[2] != 4*gaps[0] {
		t.Errorf("probes come after %v", gaps)
	}
	equal(p, "packets lost", p.info(0).PacketsLost, 0)
}

// https://www.rfc-editor.org/rfc/rfc9002#section-7.6
func TestPersistentCongestion(t *testing.T) {
	const minimum = 2 * packet.MinDatagramSize
	for name, c := range map[string]struct {
		timeouts   int
		someArrive bool
		collapses  bool
	}{
		"short outage":        {1, false, false},
		"long outage":         {3, false, true},
		"arrivals in between": {3, true, false},
	} {
		t.Run(name, func(t *testing.T) {
			p := connect(t, client)
			before := p.info(0).Window
			p.open(zeros(1))
			var probes []uint64
			for range c.timeouts + 1 {
				p.timeOut()
				probes = append(probes, p.space().expected()-1)
			}
			last := probes[c.timeouts]
			ack := ackOf(0, last-1, last)
			if c.someArrive {
				ack.Ranges = append(ack.Ranges, packet.Range{Smallest: probes[1] - 1, Largest: probes[1]})
			}
			p.wait(rtt)
			p.send(ack)
			// The packets acknowledged may already have begun to open it again.
			if window := p.info(0).Window; (window < minimum+packet.MinDatagramSize) != c.collapses || window >= before {
				t.Errorf("the window went from %d to %d", before, window)
			}
		})
	}
}

func TestSenderKeepsToItsWindow(t *testing.T) {
	p := connect(t, server)
	p.shutWindow()
	if info := p.info(0); info.InFlight > info.Window || info.InFlight+packet.MinDatagramSize <= info.Window {
		t.Errorf("%d bytes are in flight, of a window of %d", info.InFlight, info.Window)
	}
	p.unread = nil
	p.send(&packet.ImmediateAck{})
	next[*packet.Ack](p)
	none[packet.Frame](p)
}

func TestHandshakeDataIsSentAgain(t *testing.T) {
	bothRoles(t, func(t *testing.T, r role) {
		p := newPeer(t, r)
		p.start()
		hello := next[*packet.Crypto](p)
		p.unread = nil
		equal(p, "first probe after", await[*packet.Crypto](p).at.Sub(hello.at), 999*time.Millisecond)
		p.finishHandshake()
	})
}

// https://www.rfc-editor.org/rfc/rfc9002#section-6.2.2.1
func TestClientPromptsAServerThatMayBeBlocked(t *testing.T) {
	p := newPeer(t, client)
	p.start()
	p.wait(rtt)
	p.in(packet.Initial).ack()
	equal(p, "probe without handshake keys", await[*packet.Ping](p).kind, packet.Initial)
	p.in(packet.Initial).speak()
	p.unread = nil
	equal(p, "probe with them", await[*packet.Ping](p).kind, packet.Handshake)
}
