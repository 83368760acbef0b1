package engine_test

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/plait-quic/plait/crypto"
	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/transport/internal/dgram"
)

// A sent is a frame that the connection sent, with the packet around it.
type sent[F packet.Frame] struct {
	frame F
	envelope
}

type envelope struct {
	at           time.Time
	route        dgram.Route
	size         int // of the datagram
	kind         packet.Type
	dest         packet.ConnID
	path, number uint64
}

// An inbox holds what the connection has sent.
type inbox struct {
	// unread are the frames, other than PADDING, that the test has not taken.
	unread []sent[packet.Frame]
	routes map[dgram.Route]*traffic
	marked uint64 // datagrams, for ECN
}

// traffic counts the bytes to and from the connection on one route.
type traffic struct {
	to, from int
	proven   bool // that the peer is there
}

func (in *inbox) traffic(route dgram.Route) *traffic {
	if in.routes == nil {
		in.routes = map[dgram.Route]*traffic{}
	}
	if in.routes[route] == nil {
		in.routes[route] = new(traffic)
	}
	return in.routes[route]
}

// readDatagram takes a datagram apart, and checks the rules that hold for all.
func (p *peer) readDatagram(m *dgram.Message, data []byte) {
	e, traffic := envelope{at: p.now, route: m.Route, size: len(data)}, p.traffic(m.Route)
	if traffic.from += e.size; p.role == server && !traffic.proven && traffic.from > 3*traffic.to {
		p.t.Fatalf("%d bytes answer %d from an address that is not validated", traffic.from, traffic.to)
	}
	if m.ECN != dgram.NotECT {
		p.marked++
	}
	if e.size > p.cfg.Paths.MaxPacketSize {
		p.t.Fatalf("a datagram of %d bytes", e.size)
	}
	for data = slices.Clone(data); len(data) > 0; {
		var h packet.Header
		p.must(h.Parse(data, p.source.Len()))
		e.kind, e.dest = h.Type, packet.NewConnID(h.Dest)
		if h.Type == packet.Initial && p.role == client && e.size < packet.MinDatagramSize {
			p.t.Fatalf("an Initial packet in a datagram of %d bytes", e.size)
		}
		p.readFrames(p.openPacket(&h, data[:h.Len], &e), &e)
		data = data[h.Len:]
	}
}

func (p *peer) openPacket(h *packet.Header, data []byte, e *envelope) (payload []byte) {
	var err error
	if h.Type == packet.OneRTT {
		if !p.keys.CanRead() {
			return nil
		}
		if len(h.Dest) > 0 {
			e.path = uint64(h.Dest[0])
		}
		sp := p.spaceOf(h.Type, e.path)
		p.keys.DropOld(p.now, 0) // nothing is reordered on the way here
		payload, e.number, err = p.keys.Open(p.now, data, h.Offset, uint32(e.path), sp.expected(), &sp.phase)
	} else {
		p.ids[[2]uint64{}] = packet.NewConnID(h.Source)
		if p.read[packet.Initial] == nil {
			p.read[packet.Initial], p.write[packet.Initial] = crypto.InitialKeys(h.Version, h.Dest)
			if p.params.OriginalDestID == nil {
				p.params.OriginalDestID = new(packet.NewConnID(h.Dest))
			}
		}
		if p.read[h.Type] == nil {
			return nil
		}
		payload, e.number, err = p.read[h.Type].Open(data, h.Offset, 0, p.spaceOf(h.Type, 0).expected())
	}
	sp := p.spaceOf(h.Type, e.path)
	if err != nil || len(payload) == 0 || e.number < sp.expected() {
		p.t.Fatalf("packet %+v, where %d is expected, opens as %x, %v", e, sp.expected(), payload, err)
	}
	sp.received.Add(e.number, e.number+1)
	return payload
}

func (p *peer) readFrames(payload []byte, e *envelope) {
	for len(payload) > 0 {
		frame, t, rest, err := new(packet.Parser).Parse(payload)
		if payload = rest; err != nil || !t.AllowedIn(e.kind) || t.Multipath() && p.params.MaxPathID == nil {
			p.t.Fatalf("frame %#x in packet %+v: %v", t, e, err)
		}
		switch f := frame.(type) {
		case *packet.Padding:
			continue
		case *packet.NewConnectionID:
			p.ids[[2]uint64{f.Path, f.Sequence}] = f.ID
		case *packet.Crypto:
			if sp := p.spaceOf(e.kind, 0); f.Offset == sp.heard {
				sp.heard += uint64(len(f.Data))
				p.stepTLS(e.kind, f.Data)
			}
		}
		p.unread = append(p.unread, sent[packet.Frame]{frame, *e})
	}
}

// all takes the unread frames of one type.
func all[F packet.Frame](p *peer) (frames []sent[F]) {
	p.t.Helper()
	p.run()
	p.unread = slices.DeleteFunc(p.unread, func(s sent[packet.Frame]) bool {
		f, ok := s.frame.(F)
		if ok {
			frames = append(frames, sent[F]{f, s.envelope})
		}
		return ok
	})
	return frames
}

func is[F packet.Frame](s sent[packet.Frame]) bool {
	_, ok := s.frame.(F)
	return ok
}

// next takes the oldest unread frame of one type, which must exist.
func next[F packet.Frame](p *peer) sent[F] {
	p.t.Helper()
	s := p.take(fmt.Sprintf("%T", *new(F)), is[F])
	return sent[F]{s.frame.(F), s.envelope}
}

// await is next for a frame that takes time to come.
func await[F packet.Frame](p *peer) sent[F] {
	p.t.Helper()
	p.until(func() bool { return slices.ContainsFunc(p.unread, is[F]) })
	return next[F](p)
}

// none checks that no frame of one type is unread.
func none[F packet.Frame](p *peer) {
	p.t.Helper()
	if frames := all[F](p); len(frames) > 0 {
		p.t.Fatalf("unexpected %T%+v", frames[0].frame, frames[0].frame)
	}
}

// want takes the oldest unread frame that is just like f, which must exist.
func (p *peer) want(f packet.Frame) envelope {
	p.t.Helper()
	return p.take(fmt.Sprintf("%T%+v", f, f), func(s sent[packet.Frame]) bool { return same(s.frame, f) }).envelope
}

func same(a, b packet.Frame) bool { return slices.Equal(a.Append(nil), b.Append(nil)) }

func (p *peer) take(what string, match func(sent[packet.Frame]) bool) sent[packet.Frame] {
	p.t.Helper()
	p.run()
	i := slices.IndexFunc(p.unread, match)
	if i < 0 {
		var got strings.Builder
		for _, s := range p.unread {
			fmt.Fprintf(&got, "\n\tpath %d, packet %d: %.100s", s.path, s.number, fmt.Sprintf("%T%+v", s.frame, s.frame))
		}
		p.t.Fatalf("want %s; the connection's error is %v, and it sent:%s", what, p.conn.Err(), &got)
	}
	s := p.unread[i]
	p.unread = slices.Delete(p.unread, i, i+1)
	return s
}

// wantClose checks that both the peer and the application have been told of an error.
func (p *peer) wantClose(code packet.ErrorCode) sent[*packet.ConnectionClose] {
	p.t.Helper()
	s := next[*packet.ConnectionClose](p)
	if err, ok := errors.AsType[*packet.Error](p.app.closed); !ok || err.Code != code || s.frame.Code != uint64(code) || s.frame.Application {
		p.t.Fatalf("closed with %v, which the application sees as %v; want %v", packet.ErrorCode(s.frame.Code), p.app.closed, code)
	}
	return s
}

func (p *peer) wantOpen() {
	p.t.Helper()
	if err := p.conn.Err(); err != nil {
		p.t.Fatalf("the connection has ended: %v", err)
	}
}

func equal[T comparable](p *peer, what string, got, want T) {
	p.t.Helper()
	if got != want {
		p.t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// footprint returns the bytes that the connection keeps alive, apart from what
// it shares with others. Unlike the runtime's figures it is exact from run to run.
func (p *peer) footprint() int {
	seen := scale{}
	for _, shared := range []any{&p.cfg, &p.shared, &p.host, p.cfg.TLS} {
		seen[reflect.ValueOf(shared).Pointer()] = true
	}
	return seen.weigh(reflect.ValueOf(p.conn))
}

// A scale holds the addresses that have been weighed.
type scale map[uintptr]bool

// weigh returns the size of what v points to.
func (seen scale) weigh(v reflect.Value) (n int) {
	switch v.Kind() {
	case reflect.Pointer:
		if t := v.Type().Elem(); !v.IsNil() && !seen[v.Pointer()] && strings.Contains(t.PkgPath(), "plait") {
			seen[v.Pointer()] = true
			n = int(t.Size()) + seen.weigh(v.Elem())
		}
	case reflect.Interface:
		n = seen.weigh(v.Elem())
	case reflect.Struct:
		for i := range v.NumField() {
			n += seen.weigh(v.Field(i))
		}
	case reflect.Slice:
		n = v.Cap() * int(v.Type().Elem().Size())
		fallthrough
	case reflect.Array:
		for i := 0; i < v.Len() && v.Type().Elem().Kind() != reflect.Uint8; i++ {
			n += seen.weigh(v.Index(i))
		}
	case reflect.Map:
		for _, value := range v.Seq2() {
			n += int(v.Type().Key().Size()+value.Type().Size()) + seen.weigh(value)
		}
	}
	return n
}
