package channel

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/plait-quic/plait/congestion"
	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/fec"
	"github.com/plait-quic/plait/transport/netsim"
)

// numbered returns message i, of at least four bytes.
func numbered(i, size int) []byte {
	p := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(i), byte(i >> 8)}).Read(p)
	binary.BigEndian.PutUint32(p, uint32(i))
	return p
}

// An end records what happens to its session, and checks every message.
type end struct {
	NopHandler
	t        *testing.T
	session  *Session
	receiver *EventReceiver
	paused   bool
	got      []int
	writable int
	done     []error
	closed   error
}

func newEnd(t *testing.T, config *Config) *end {
	e := &end{t: t}
	e.session = NewSession(config, e)
	return e
}

func (e *end) OnChannel(r *EventReceiver)       { e.receiver = r }
func (e *end) OnWritable(*EventSender)          { e.writable++ }
func (e *end) OnDone(_ *EventSender, err error) { e.done = append(e.done, err) }
func (e *end) OnClosed(_ *Session, err error)   { e.closed = err }

func (e *end) OnReadable(r *EventReceiver) {
	for !e.paused {
		p, ok := r.Next()
		if !ok {
			return
		}
		i := int(binary.BigEndian.Uint32(p))
		if !bytes.Equal(p, numbered(i, len(p))) || slices.Contains(e.got, i) {
			e.t.Errorf("message %d is damaged or repeated", i)
		}
		e.got = append(e.got, i)
	}
}

// A world has a client that sends to a server.
type world struct {
	*netsim.Pair
	t              *testing.T
	client, server *end
}

var link = netsim.LinkConfig{Rate: 50 * netsim.Mbit, RTT: 20 * time.Millisecond}

// steady is a controller that random loss does not slow.
type steady struct{ losses *int }

func (steady) OnSent(time.Time, int)       {}
func (steady) OnAck(*congestion.Ack)       {}
func (s steady) OnLoss(l *congestion.Loss) { *s.losses += len(l.Packets) }
func (steady) Window() int                 { return 100_000 }
func (steady) SendQuantum() int            { return 3000 }
func (steady) PacingRate() congestion.Rate { return 40 * netsim.Mbit }

func steadily(losses *int) *transport.Config {
	return &transport.Config{Controller: func(*congestion.Path) congestion.Controller { return steady{losses} }}
}

// connect serves with the server's session, unless given another handler.
func connect(t *testing.T, client *transport.Config, server *Config, other transport.Handler, links ...netsim.LinkConfig) *world {
	t.Helper()
	w := &world{Pair: netsim.NewPair(1, links...), t: t, client: newEnd(t, nil), server: newEnd(t, server)}
	t.Cleanup(func() { w.Close() })
	if other == nil {
		other = w.server.session
	}
	err := w.Serve(nil, func(*transport.EventConn) transport.Handler { return other })
	if err == nil {
		_, err = w.Dial(client, w.client.session)
	}
	if w.RunFor(time.Second); err != nil {
		t.Fatal(err)
	}
	return w
}

func (w *world) onClient(f func()) { w.Client.Loops()[0].Do(f) }
func (w *world) onServer(f func()) { w.Server.Loops()[0].Do(f) }

func (w *world) open(policy Policy) (s *EventSender) {
	w.t.Helper()
	var err error
	if w.onClient(func() { s, err = w.client.session.Open("test", policy) }); err != nil {
		w.t.Fatal(err)
	}
	w.RunFor(100 * time.Millisecond)
	return s
}

func (w *world) send(s *EventSender, i, size int) (err error) {
	w.onClient(func() { err = s.Send(numbered(i, size)) })
	return err
}

func (w *world) sendPaced(s *EventSender, from, to, size int) {
	w.t.Helper()
	for i := from; i < to; i++ {
		if err := w.send(s, i, size); err != nil {
			w.t.Fatal(err)
		}
		w.RunFor(2 * time.Millisecond)
	}
}

func (w *world) wantDone(want error) {
	w.t.Helper()
	w.RunUntil(func() bool { return len(w.client.done) > 0 }, 20*time.Second)
	if done := w.client.done; len(done) != 1 || !errors.Is(done[0], want) {
		w.t.Fatalf("the sender ended with %v, want %v", done, want)
	}
	w.client.done = nil
}

func (w *world) finish(s *EventSender) {
	w.t.Helper()
	w.onClient(s.Close)
	w.wantDone(nil)
}

// drop loses the next packets with data, and keeps count in *left.
func (w *world) drop(left *int) {
	w.Links[0].Filter(netsim.Up, func(d *netsim.Datagram) bool {
		if len(d.Data) < 500 || len(d.Data) > 1150 || *left == 0 {
			return true
		}
		*left--
		return false
	})
}

func TestEachDeliveryUnderLoss(t *testing.T) {
	const count = 600
	for delivery, want := range map[Delivery]struct{ least, most, repairs int }{
		Reliable: {count, count, 0}, Datagram: {520, 580, 0},
		FixedFEC: {580, count, 150}, AdaptiveFEC: {585, count, 150}, Rateless: {count, count, 80},
	} {
		t.Run(delivery.String(), func(t *testing.T) {
			var losses int
			w := connect(t, steadily(&losses), nil, nil, link, link)
			s := w.open(Policy{Delivery: delivery})
			for _, l := range w.Links {
				l.Update(func(c *netsim.LinkConfig) { c.Loss, c.Duplicate = 0.04, 0.02 })
			}
			w.sendPaced(s, 0, count, 2000)
			w.finish(s)
			got, stats := w.server.got, s.Stats()
			if len(got) < want.least || len(got) > want.most || int(stats.RepairSymbols) > want.repairs {
				t.Errorf("%d delivered with %+v, want %+v", len(got), stats, want)
			}
			if delivery == Reliable && !slices.IsSorted(got) {
				t.Error("out of order")
			}
			// The links also lose a few packets that no controller counts, such as acknowledgments.
			lost := w.Links[0].Stats(netsim.Up).Lost + w.Links[1].Stats(netsim.Up).Lost
			if recovered := w.server.session.Recovered(); int64(losses) < lost*9/10 || (recovered > 0) != (delivery > Datagram) {
				t.Errorf("%d symbols recovered, and the controllers saw %d of %d losses", recovered, losses, lost)
			}
			if r := w.server.receiver; !errors.Is(r.Err(), io.EOF) || r.Name() != "test" || r.Delivery() != delivery {
				t.Errorf("%v channel %q ended with %v", r.Delivery(), r.Name(), r.Err())
			}
		})
	}
}

func TestMessagesOfEverySize(t *testing.T) {
	for delivery := range Rateless + 1 {
		w := connect(t, steadily(new(int)), nil, nil, link)
		s := w.open(Policy{Delivery: delivery})
		sizes := []int{4, fragmentSize, fragmentSize + 1, 2 * fragmentSize, MaxMessageSize}
		for i, size := range sizes {
			w.sendPaced(s, i, i+1, size)
		}
		if err := w.send(s, 0, MaxMessageSize+1); !errors.Is(err, ErrTooLarge) {
			t.Errorf("%v: too large a message gave %v", delivery, err)
		}
		if w.finish(s); len(w.server.got) != len(sizes) || !errors.Is(w.send(s, 0, 4), ErrClosed) {
			t.Errorf("%v: got %v", delivery, w.server.got)
		}
	}
}

func TestParityComesAndGoesWithLoss(t *testing.T) {
	w := connect(t, steadily(new(int)), nil, nil, link)
	s, next := w.open(Policy{Delivery: AdaptiveFEC}), 0
	repairs := func(loss float64, count int) int64 {
		before := s.Stats().RepairSymbols
		w.Links[0].SetLoss(loss)
		w.sendPaced(s, next, next+count, 100)
		next += count
		return s.Stats().RepairSymbols - before
	}
	clean, lossy, _, after := repairs(0, 300), repairs(0.1, 500), repairs(0, 1500), repairs(0, 300)
	if clean != 0 || lossy < 40 || after != 0 {
		t.Errorf("%d repairs before the loss, %d during it and %d after", clean, lossy, after)
	}
}

func TestATimerClosesAPartFilledBlock(t *testing.T) {
	w, left := connect(t, nil, nil, nil, link), 1
	s := w.open(Policy{Delivery: FixedFEC, BlockTimeout: 30 * time.Millisecond})
	w.drop(&left)
	w.sendPaced(s, 0, 3, 1000)
	if w.RunFor(20 * time.Millisecond); !slices.Equal(w.server.got, []int{1, 2}) {
		t.Errorf("before the timeout: %v", w.server.got)
	}
	if w.RunFor(20 * time.Millisecond); !slices.Equal(w.server.got, []int{1, 2, 0}) {
		t.Errorf("after it: %v", w.server.got)
	}
}

func TestRatelessOutlastsItsCodeButNotADeadline(t *testing.T) {
	for lifetime, want := range map[time.Duration]int{0: 8, 200 * time.Millisecond: 0} {
		w, left := connect(t, steadily(new(int)), nil, nil, link), 2*fec.MaxSymbols+5
		s := w.open(Policy{Delivery: Rateless, Lifetime: lifetime})
		w.drop(&left)
		w.sendPaced(s, 0, 8, 1000)
		// Small packets get through, and reveal the loss of the large ones.
		lossy := w.server.receiver
		w.sendPaced(w.open(Policy{Delivery: Datagram}), 8, 1500, 4)
		if w.finish(s); int(lossy.Stats().Messages) != want || (left == 0) != (lifetime == 0) {
			t.Errorf("lifetime %v: %+v after %+v", lifetime, lossy.Stats(), s.Stats())
		}
	}
}

func TestAFullQueueRefusesOrDropsTheOldest(t *testing.T) {
	const count = 400
	for _, policy := range []Policy{{}, {DropOldest: true}, {Lifetime: 5 * time.Millisecond}} {
		w := connect(t, nil, nil, nil, link)
		policy.Delivery, policy.Queue = Datagram, Limit{Messages: 10}
		s, refused := w.open(policy), 0
		for i := range count {
			if errors.Is(w.send(s, i, 1000), ErrQueueFull) {
				refused++
			}
		}
		w.RunFor(time.Second)
		w.finish(s)
		stats, got := s.Stats(), w.server.got
		if len(got)+refused+int(stats.Dropped+stats.Expired+stats.LostSymbols) != count || len(got) > count/2 ||
			slices.Contains(got, count-1) != policy.DropOldest || (stats.Expired > 0) != (policy.Lifetime > 0) ||
			(w.client.writable == 2) == policy.DropOldest {
			t.Errorf("%+v: %d delivered, %d refused, writable %d times, %+v", policy, len(got), refused, w.client.writable, stats)
		}
	}
}

func TestASlowReaderHoldsBackOrLosesTheOldest(t *testing.T) {
	for delivery, want := range map[Delivery]int{Reliable: 20, Datagram: 5} {
		w := connect(t, nil, &Config{Queue: Limit{Messages: 5}}, nil, link)
		w.server.paused = true
		w.sendPaced(w.open(Policy{Delivery: delivery}), 0, 20, 100)
		w.RunFor(time.Second)
		r := w.server.receiver
		held := r.queue.len()
		w.server.paused = false
		w.onServer(func() { w.server.OnReadable(r) })
		if got := w.server.got; held != 5 || len(got) != want || got[want-1] != 19 || int(r.Stats().Dropped) != 20-want {
			t.Errorf("%v: held %d, then %v, %+v", delivery, held, got, r.Stats())
		}
	}
}

func TestACriticalChannelOvertakesABacklog(t *testing.T) {
	w := connect(t, nil, nil, nil, link)
	bulk := w.open(Policy{Delivery: Rateless, Class: scheduler.Bulk})
	critical := w.open(Policy{Delivery: Rateless, Class: scheduler.Critical})
	for i := range 200 {
		_ = w.send(bulk, i, 1000)
	}
	_ = w.send(critical, 200, 1000)
	if w.RunFor(time.Second); len(w.server.got) != 201 || slices.Index(w.server.got, 200) > 30 {
		t.Errorf("it came in place %d of %d", slices.Index(w.server.got, 200), len(w.server.got))
	}
}

func TestHowAChannelEnds(t *testing.T) {
	w := connect(t, nil, &Config{MaxChannels: 1}, nil, link)
	w.open(Policy{})
	w.open(Policy{})
	w.wantDone(ErrRefused)

	w.onServer(w.server.receiver.Close)
	w.wantDone(ErrStopped)

	w.onClient(w.open(Policy{Delivery: Rateless}).Abort)
	w.wantDone(ErrClosed)
	if w.RunFor(time.Second); !errors.Is(w.server.receiver.Err(), ErrStopped) {
		t.Errorf("after Abort the receiver has %v", w.server.receiver.Err())
	}

	w.open(Policy{})
	w.onServer(func() { w.server.session.Conn().Close(7, "") })
	w.RunFor(time.Second)
	if w.wantDone(w.client.closed); w.client.closed == nil || w.server.receiver.Err() == nil {
		t.Error("a channel outlived its connection")
	}
}
