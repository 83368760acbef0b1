package channel

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/fec"
)

// A stranger speaks QUIC, but not channels.
type stranger struct {
	transport.NopHandler
	react func(*transport.EventStream)
}

func (s stranger) OnStream(stream *transport.EventStream) { s.react(stream) }

func TestAPeerWithoutChannels(t *testing.T) {
	for name, react := range map[string]func(*transport.EventStream){
		"silent": func(*transport.EventStream) {},
		"ends":   (*transport.EventStream).CloseWrite,
		"resets": func(s *transport.EventStream) { s.Reset(0) },
		"echoes": func(s *transport.EventStream) { _, _ = s.Write([]byte(openMagic)) },
	} {
		t.Run(name, func(t *testing.T) {
			w := connect(t, nil, nil, stranger{react: react}, link)
			w.open(Policy{Delivery: AdaptiveFEC})
			w.wantDone(ErrNoChannels)
		})
	}
}

func TestBadPoliciesAreRefused(t *testing.T) {
	w := connect(t, nil, nil, nil, link)
	w.onClient(func() {
		for _, p := range []Policy{{Delivery: 9}, {Class: 99}, {Sources: 129}, {Sources: 100, Repairs: 157}, {Repairs: -1}, {Lifetime: -1}} {
			if _, err := w.client.session.Open("", p); err == nil {
				t.Errorf("accepted %+v", p)
			}
		}
		if _, err := w.client.session.Open(strings.Repeat("n", MaxNameSize+1), Policy{}); err == nil {
			t.Error("accepted too long a name")
		}
	})
}

func bare(f fragment) []byte { return f.append([]byte{kindFragment}) }

func (w *world) inject(datagrams ...[]byte) {
	w.onClient(func() {
		for _, p := range datagrams {
			if _, err := w.client.session.Conn().SendDatagram(p, scheduler.Order{}, scheduler.Directive{}); err != nil {
				w.t.Error(err)
			}
		}
	})
	w.RunFor(time.Second)
}

func TestBadDatagramsCloseTheConnection(t *testing.T) {
	full := make([]byte, fragmentSize)
	for name, datagrams := range map[string][][]byte{
		"unknown kind":   {{9}},
		"short symbol":   {{kindSymbol, 0}},
		"huge block":     {{kindSymbol, 0, 0, 255}},
		"bad index":      {bare(fragment{index: 1, count: 1})},
		"huge message":   {bare(fragment{count: maxFragments + 1, data: full})},
		"short fragment": {bare(fragment{count: 2})},
		"two counts":     {bare(fragment{count: 2, data: full}), bare(fragment{index: 1, count: 3, data: full})},
	} {
		w := connect(t, nil, nil, nil, link)
		w.open(Policy{Delivery: Datagram})
		if w.inject(datagrams...); !errors.Is(w.server.closed, ErrProtocol) || w.client.closed == nil {
			t.Errorf("%s: closed with %v", name, w.server.closed)
		}
	}
}

func TestARepeatedMessageIsDeliveredOnce(t *testing.T) {
	w := connect(t, nil, nil, nil, link)
	w.open(Policy{Delivery: Datagram})
	first := bare(fragment{message: 1, count: 1, data: numbered(1, 8)})
	w.inject(first, first, bare(fragment{message: 1 << 40, count: 1, data: numbered(2, 8)}), first)
	if !slices.Equal(w.server.got, []int{1, 2}) {
		t.Errorf("got %v", w.server.got)
	}
}

func TestBadRecordsEndTheChannel(t *testing.T) {
	for _, record := range [][]byte{packet.AppendVarint(nil, MaxMessageSize+1), {5, 0}} {
		w := connect(t, nil, nil, nil, link)
		s := w.open(Policy{})
		w.onClient(func() {
			_, _ = s.stream.Write(record)
			s.stream.CloseWrite()
		})
		if w.wantDone(ErrStopped); !errors.Is(w.server.receiver.Err(), ErrProtocol) {
			t.Errorf("%x: %v", record, w.server.receiver.Err())
		}
	}
}

func TestUnfinishedMessagesAreBounded(t *testing.T) {
	var r reassembly
	f := fragment{count: maxFragments, data: make([]byte, fragmentSize)}
	for f.message = range 10_000 {
		if _, _, err := r.add(f); err != nil || len(r.byKey)*fragmentSize > reassemblyMemory {
			t.Fatalf("%d messages held: %v", len(r.byKey), err)
		}
	}
}

func TestTheLargestRepairFitsTheSmallestDatagram(t *testing.T) {
	const large = 1<<30 - 1
	var b fec.Block
	b.Reset(packet.MaxVarint)
	f := fragment{large, packet.MaxVarint, maxFragments - 2, maxFragments, make([]byte, fragmentSize)}
	if err := b.Add(f.append(nil)); err != nil {
		t.Fatal(err)
	}
	if size := len(b.Symbol(1).Append([]byte{kindSymbol})); size > 1129 {
		t.Errorf("it has %d bytes", size)
	}
}

func FuzzParsers(f *testing.F) {
	f.Add(appendOpen(nil, "name", Rateless))
	f.Add((&fragment{index: 1, count: 2, data: []byte("x")}).append(nil))
	f.Fuzz(func(t *testing.T, b []byte) {
		if name, d, size, err := parseOpen(b); err == nil && size <= len(b) && !slices.Equal(appendOpen(nil, name, d), b[:size]) {
			t.Errorf("read the header as %v %q", d, name)
		}
		if start, size, err := parseRecord(b); err == nil && (size <= 0 || size-start > MaxMessageSize) {
			t.Errorf("a record from %d to %d", start, size)
		}
		if f, err := parseFragment(b); err == nil {
			if _, whole, err := new(reassembly).add(f); err != nil || whole != (f.count == 1) {
				t.Errorf("fragment %d of %d: whole %v, %v", f.index, f.count, whole, err)
			}
		}
	})
}

// Each three bytes of the script make a well-formed fragment.
func FuzzReassembly(f *testing.F) {
	f.Add([]byte{1, 1, 2, 1, 0, 2, 1, 0, 2, 2, 0, 3})
	f.Fuzz(func(t *testing.T, script []byte) {
		var r reassembly
		var delivered window
		seen := map[uint64]bool{}
		for ; len(script) >= 3; script = script[3:] {
			f := fragment{message: uint64(script[0]) << (script[2] / 16), count: uint64(script[2]%4) + 1}
			f.index = uint64(script[1]) % f.count
			want := numbered(int(f.message), int(f.count)*fragmentSize-int(f.message%999))
			f.data = want[f.index*fragmentSize : min(int(f.index+1)*fragmentSize, len(want))]
			if delivered.has(f.message) {
				continue
			}
			if got, whole, _ := r.add(f); whole {
				if seen[f.message] || !bytes.Equal(got, want) {
					t.Fatalf("message %d is damaged or repeated", f.message)
				}
				delivered.add(f.message)
				seen[f.message] = true
			}
		}
		for r.oldest != nil {
			r.remove(r.oldest)
		}
		if r.held != 0 || len(r.byKey) != 0 || r.newest != nil {
			t.Errorf("%d bytes and %d messages are left", r.held, len(r.byKey))
		}
	})
}
