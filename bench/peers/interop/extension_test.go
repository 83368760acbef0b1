package interop

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/quic-go/quic-go"

	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/netsim"
)

func TestDatagrams(t *testing.T) {
	eachPair(t, withQuicGo, func(w *world) {
		ours, other, _ := ends(w.connect())
		theirs, buf := other.(quicGoConn), make([]byte, 1500)
		for _, f := range files(1, 100, 1100, 0) {
			want := f.content()
			w.check(ours.SendDatagram(w.ctx, want))
			got, err := theirs.ReceiveDatagram(w.ctx)
			w.check(err)
			w.check(theirs.SendDatagram(got))
			n, err := ours.ReceiveDatagram(w.ctx, buf)
			if w.check(err); !bytes.Equal(buf[:n], want) {
				w.Errorf("a datagram of %d bytes came back changed, as %d", len(want), n)
			}
		}
	})
}

// The reliable part is written into a black hole, so it arrives only if it is
// sent again after the reset.
func TestResetStreamAt(t *testing.T) {
	const code, reliable = 7, 1000
	data := files(reliable + 100)[0].content()
	test := func(reset func(w *world, ours plaitConn, theirs quicGoConn) (receiver conn)) func(*world) {
		return func(w *world) {
			ours, theirs, _ := ends(w.connect())
			time.Sleep(time.Second)
			w.editLink(func(c *netsim.LinkConfig) { c.Loss = 1 })
			receiver := reset(w, ours, theirs.(quicGoConn))
			w.editLink(func(c *netsim.LinkConfig) { c.Loss = 0 })
			s, err := receiver.accept(w.ctx)
			w.check(err)
			got, err := io.ReadAll(s)
			if len(got) < reliable || !bytes.HasPrefix(data, got) {
				w.Errorf("read %d bytes, want the first %d", len(got), reliable)
			}
			e, isOurs := errors.AsType[*transport.StreamError](err)
			if (!isOurs || e.Code != code || !e.Remote) && !errors.Is(err, &quic.StreamError{StreamID: streamID(s), ErrorCode: code, Remote: true}) {
				w.Errorf("the stream ended with %v", err)
			}
			if !slices.ContainsFunc(framesIn[*packet.ResetStream](w.trace(1)...), func(f *packet.ResetStream) bool { return f.ReliableSize == reliable }) {
				w.Error("no RESET_STREAM_AT was sent")
			}
		}
	}
	t.Run("by plait", func(t *testing.T) {
		eachPair(t, withQuicGo, test(func(w *world, ours plaitConn, theirs quicGoConn) conn {
			s, err := ours.OpenStream(w.ctx)
			w.check(err)
			_, err = s.Write(data)
			w.check(err)
			time.Sleep(oneWay)
			w.check(s.ResetAt(code, reliable))
			return theirs
		}))
	})
	t.Run("by quic-go", func(t *testing.T) {
		eachPair(t, withQuicGo, test(func(w *world, ours plaitConn, theirs quicGoConn) conn {
			s, err := theirs.OpenStream()
			w.check(err)
			_, err = s.Write(data[:reliable])
			w.check(err)
			s.SetReliableBoundary()
			_, err = s.Write(data[reliable:])
			w.check(err)
			time.Sleep(oneWay)
			s.CancelWrite(code)
			return ours
		}))
	})
}

func streamID(s io.Reader) quic.StreamID {
	if s, ok := s.(quicGoStream); ok {
		return s.StreamID()
	}
	return -1
}

func TestStatelessReset(t *testing.T) {
	eachPair(t, usualPairs, func(w *world) {
		w.serverOptions.secret = [32]byte{1}
		client, _ := w.connect()
		time.Sleep(time.Second)
		w.restartServer()
		start := time.Now()
		// quic-go answers only packets of more than 42 bytes, hence the long name.
		err := download(w.ctx, client, []file{"1-a-name-that-makes-the-request-worth-an-answer"})
		if _, theirs := errors.AsType[*quic.StatelessResetError](err); !theirs && !errors.Is(err, transport.ErrStatelessReset) {
			w.Errorf("the connection ended with %v", err)
		}
		if took := time.Since(start); took > 4*oneWay {
			w.Errorf("the reset took %v", took)
		}
	})
}
