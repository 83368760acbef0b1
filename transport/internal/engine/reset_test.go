package engine_test

import (
	"errors"
	"io"
	"testing"

	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/transport/internal/stream"
)

// https://datatracker.ietf.org/doc/html/draft-ietf-quic-reliable-stream-reset#section-5
func TestReadingAResetStream(t *testing.T) {
	data := func(offset uint64, text string) packet.Frame {
		return &packet.Stream{ID: uni, Offset: offset, Data: []byte(text), Fin: offset+uint64(len(text)) == 6}
	}
	reset := func(reliable uint64) packet.Frame {
		return &packet.ResetStream{ID: uni, Code: 7, FinalSize: 6, ReliableSize: reliable}
	}
	for name, c := range map[string]struct {
		frames frames
		read   string
		reset  bool
	}{
		"plain":                  {frames{data(0, "abcd"), reset(0)}, "", true},
		"after the data":         {frames{data(0, "abcd"), reset(3)}, "abc", true},
		"before the data":        {frames{reset(3), data(2, "cd"), data(0, "ab")}, "abc", true},
		"lowered":                {frames{reset(4), data(0, "abc"), reset(2)}, "ab", true},
		"never raised":           {frames{reset(2), reset(4), data(0, "abcd")}, "ab", true},
		"after an early FIN":     {frames{data(4, "ef"), reset(2), data(0, "ab")}, "ab", true},
		"before a late FIN":      {frames{reset(2), data(0, "abcdef")}, "ab", true},
		"after the whole stream": {frames{data(0, "abcdef"), reset(2)}, "abcdef", false},
	} {
		t.Run(name, func(t *testing.T) {
			p := connect(t, server)
			p.send(c.frames...)
			buf := zeros(9)
			n, err := p.app.streams[uni].Read(buf)
			equal(p, "read", string(buf[:n]), c.read)
			if e, ok := errors.AsType[*stream.Error](err); ok != c.reset || ok && *e != (stream.Error{Code: 7, Remote: true}) || !ok && !errors.Is(err, io.EOF) {
				t.Errorf("the stream ends with %v", err)
			}
			p.want(&packet.MaxStreams{Uni: true, Max: maxStreams + 1})
		})
	}
}

func TestOnlyReliableBytesAreSentAgain(t *testing.T) {
	lossAndTimeout(t, func(t *testing.T, lose func(*peer)) {
		p := connect(t, client)
		s, _ := p.open([]byte("abcdef"))
		p.must(s.Reset(7, 4))
		p.must(s.Reset(8, 2))
		p.must(s.Reset(9, 5))
		p.want(&packet.ResetStream{Code: 7, FinalSize: 6, ReliableSize: 2})
		none[*packet.ResetStream](p)
		p.unread = nil
		lose(p)
		p.want(&packet.Stream{Data: []byte("ab")})
		none[*packet.Stream](p)
	})
}

func TestReliableResetWaitsForCredit(t *testing.T) {
	p := connect(t, client, func(p *peer) { p.params.MaxStreamDataBidiRemote = 2 })
	s, _ := p.open([]byte("abcdef"))
	p.must(s.Reset(7, 4))
	none[*packet.ResetStream](p)
	p.send(&packet.MaxStreamData{Max: 100})
	p.want(&packet.Stream{Offset: 2, Data: []byte("cd")})
	p.want(&packet.ResetStream{Code: 7, FinalSize: 4, ReliableSize: 4})
}

func TestReliableResetNeedsThePeersConsent(t *testing.T) {
	p := connect(t, client, func(p *peer) { p.params.ResetStreamAt = false })
	s, _ := p.open(zeros(5))
	equal(p, "error", s.Reset(7, 1), stream.ErrNoResetAt)
	none[*packet.ResetStream](p)
}

// https://www.rfc-editor.org/rfc/rfc9000#section-3.5
func TestStopSendingIsAnsweredWithAReset(t *testing.T) {
	p := connect(t, client)
	s, id := p.open(zeros(5))
	p.send(&packet.StopSending{ID: id, Code: 7})
	p.want(&packet.ResetStream{ID: id, Code: 7, FinalSize: 5})
	if e, ok := errors.AsType[*stream.Error](s.Write(zeros(1))); !ok || !e.Remote {
		t.Errorf("a write gives %v", e)
	}
}

// https://www.rfc-editor.org/rfc/rfc9000#section-4.5
func TestAbandonedBytesReturnTheirCredit(t *testing.T) {
	p := connect(t, server)
	p.send(&packet.ResetStream{FinalSize: streamWindow})
	p.want(&packet.MaxData{Max: streamWindow + connWindow})

	p.send(&packet.Stream{ID: 4, Offset: 1, Data: zeros(1)})
	p.app.streams[4].StopSending(0)
	p.send(&packet.Stream{ID: 4, Data: zeros(streamWindow)})
	p.want(&packet.MaxData{Max: 2*streamWindow + connWindow})
}
