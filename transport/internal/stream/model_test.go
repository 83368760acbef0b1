package stream

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport/internal/outbox"
	"github.com/plait-quic/plait/transport/internal/sendq"
)

// content is what every stream carries.
var content = func() []byte {
	b := make([]byte, 4*largePage)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return b
}()

var epoch = time.Unix(1, 0)

func TestIncomingAgreesWithABitmap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const unit, units = 1021, 40 // so that pieces straddle pages
		var in incoming
		var have [units + 1]bool
		read := 0
		t.Repeat(map[string]func(*rapid.T){
			"put": func(t *rapid.T) {
				start := rapid.IntRange(0, units).Draw(t, "start")
				end := min(start+rapid.IntRange(0, 12).Draw(t, "length"), units)
				in.put(uint64(start*unit), content[start*unit:end*unit])
				for i := start; i < end; i++ {
					have[i] = true
				}
			},
			"read": func(t *rapid.T) {
				limit := read + rapid.IntRange(0, 2*mediumPage).Draw(t, "size")
				for b := in.peek(uint64(limit)); len(b) > 0; b = in.peek(uint64(limit)) {
					if !bytes.HasPrefix(content[read:], b) {
						t.Fatalf("wrong bytes at %d", read)
					}
					in.discard(len(b))
					read += len(b)
				}
				prefix := slices.Index(have[:], false)
				if read != min(limit, prefix*unit) {
					t.Fatalf("read up to %d, of %d", read, prefix*unit)
				}
				if read == prefix*unit && !slices.Contains(have[prefix:], true) && in.pages.Len() > 0 {
					t.Fatal("pages outlive their bytes")
				}
			},
		})
	})
}

// An end is a set of streams, and the frames that it has on their way.
type end struct {
	Set
	queue   sendq.Queue
	control outbox.Queue
	flight  []outbox.Packet // of one frame each
}

func newEnd(cfg *Config, client bool) *end {
	e, params := new(end), packet.DefaultParams()
	e.Init(cfg, client, &e.queue, &e.control)
	cfg.Advertise(&params)
	e.SetPeer(&params)
	return e
}

// emit sends the next frame, if there is one.
func (e *end) emit(room int) bool {
	p, head := outbox.Packet{Limit: room}, sendq.Head{}
	if e.control.Len() > 0 {
		ref := e.control.Pop()
		p.Add(e.AppendControl(nil, ref, epoch, 0), ref)
	} else if next := e.queue.Next(); next != nil && next.Source.Describe(epoch, &head) && !head.Starved {
		next.Source.Write(epoch, &p, 0)
		next.Source.Refresh()
	} else {
		return false
	}
	if len(p.Buf) > 0 {
		e.flight = append(e.flight, p)
	}
	return true
}

func (e *end) receive(t *rapid.T, p outbox.Packet) {
	frame, _, _, err := new(packet.Parser).Parse(p.Buf)
	if data, ok := frame.(*packet.Stream); ok {
		err = e.OnStream(data)
	} else if err == nil {
		err = e.OnControl(frame)
	}
	if err != nil || len(p.Buf) > p.Limit {
		t.Fatalf("%+v in %d bytes of %d: %v", p.Refs, len(p.Buf), p.Limit, err)
	}
}

// A transfer is one stream between two ends, over a network that does as it likes.
type transfer struct {
	ends          [2]*end
	writer        *Stream
	written, read int
	// owed is how much must arrive, and reports how many receipts must.
	owed, reports int
	readErr       error
}

func (x *transfer) write(t *rapid.T) {
	data := content[x.written:]
	data = data[:min(len(data), rapid.SampledFrom([]int{0, 1, smallPage + 1, 3000, largePage + 1}).Draw(t, "size"))]
	if rapid.Bool().Draw(t, "message") {
		x.writer.StartMessage(len(data)+rapid.IntRange(-1, 1).Draw(t, "excess"), &scheduler.Directive{Report: true})
		x.reports++
	}
	if rapid.SampledFrom([]func([]byte) error{x.writer.Write, x.writer.WriteShared}).Draw(t, "call")(data) == nil {
		x.written += len(data)
		if x.readErr == nil {
			x.owed = x.written
		}
	}
}

func (x *transfer) finish(t *rapid.T) {
	switch rapid.IntRange(0, 12).Draw(t, "ending") {
	case 5, 6:
		x.writer.CloseWrite()
	case 7, 8:
		x.owed = rapid.IntRange(0, x.owed).Draw(t, "reliable")
		_ = x.writer.Reset(1, uint64(x.owed)) // the peer supports it
	case 9:
		if reader := x.ends[1].find(uni); reader != nil {
			reader.StopSending(1)
			x.owed, x.readErr = 0, reader.ReadErr()
		}
	}
}

func (x *transfer) network(t *rapid.T) {
	side := rapid.IntRange(0, 1).Draw(t, "side")
	from, to := x.ends[side], x.ends[1-side]
	for range rapid.IntRange(1, 4).Draw(t, "frames") {
		from.emit(rapid.IntRange(outbox.MaxControlSize, 4000).Draw(t, "room"))
	}
	for range rapid.IntRange(0, len(from.flight)).Draw(t, "events") {
		i := rapid.IntRange(0, len(from.flight)-1).Draw(t, "frame")
		p := from.flight[i]
		switch rapid.IntRange(0, 3).Draw(t, "fate") {
		case 0:
			to.receive(t, p)
			from.Acked(epoch, &p.Refs[0])
		case 1:
			from.Lost(&p.Refs[0], 0, false)
		case 2:
			from.Lost(&p.Refs[0], 0, true)
			continue
		case 3:
			to.receive(t, p)
			continue
		}
		from.flight = slices.Delete(from.flight, i, i+1)
	}
}

func (x *transfer) drain(t *rapid.T) {
	if reader := x.ends[1].find(uni); reader != nil && x.readErr == nil {
		for b := reader.Peek(); len(b) > 0; b = reader.Peek() {
			if !bytes.HasPrefix(content[x.read:x.written], b) {
				t.Fatalf("wrong bytes at %d", x.read)
			}
			x.read += len(b)
			reader.Discard(len(b))
		}
		x.readErr = reader.ReadErr()
	}
}

// heal delivers everything in order, until nothing more is sent.
func (x *transfer) heal(t *rapid.T) {
	for moved := true; moved; {
		moved = false
		for side, from := range x.ends {
			x.drain(t)
			moved = from.emit(4000) || len(from.flight) > 0 || moved
			for _, p := range from.flight {
				x.ends[1-side].receive(t, p)
				from.Acked(epoch, &p.Refs[0])
			}
			from.flight = nil
		}
	}
}

func TestStreamSurvivesLossAndReordering(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		window := rapid.SampledFrom([]uint64{2000, 20000, 1 << 20})
		cfg := &Config{MaxUni: 1, InitialWindow: window.Draw(t, "window"), InitialConnWindow: window.Draw(t, "connection window")}
		x := transfer{ends: [2]*end{newEnd(cfg, true), newEnd(cfg, false)}}
		x.writer, _ = x.ends[0].Open(false)
		t.Repeat(map[string]func(*rapid.T){"write": x.write, "finish": x.finish, "network": x.network, "read": x.drain})
		x.writer.CloseWrite()
		x.heal(t)

		sender, receiver := x.ends[0], x.ends[1]
		if x.readErr == nil || x.read < x.owed || errors.Is(x.readErr, io.EOF) && x.read != x.written {
			t.Fatalf("read %d of %d bytes, %d of them owed, and then %v", x.read, x.written, x.owed, x.readErr)
		}
		if left := sender.Len() + receiver.Len() + sender.queue.Len() + sender.Backlog() + receiver.gaps; left != 0 {
			t.Fatalf("something is left of the stream: %+v, %+v", sender.Set, receiver.Set)
		}
		if receiver.flow.consumed != sender.sent {
			t.Fatalf("%d bytes of credit came back, of %d", receiver.flow.consumed, sender.sent)
		}
		if got := sender.queue.History.Receipts.Len(); got != x.reports {
			t.Fatalf("%d receipts for %d messages", got, x.reports)
		}
	})
}
