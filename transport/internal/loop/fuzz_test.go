package loop_test

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"github.com/plait-quic/plait/crypto"
	"github.com/plait-quic/plait/packet"
)

// The first byte of each move says what is made of the rest.
const (
	asItIs = iota
	padded
	sealedInitial
	toTheBystander
	pause
	moveKinds
)

var nextMove = []byte("next")

// FuzzLoop sends a stranger's datagrams to a server. Its state and its answers
// must stay within bounds, and another's connection must not suffer.
func FuzzLoop(f *testing.F) {
	move := func(kind byte, data []byte) []byte { return slices.Concat([]byte{kind}, data, nextMove) }
	w := newWorld(f, false)
	_, datagrams := w.dial()
	hello := slices.Clone(datagrams[0].data)
	h := w.only(packet.Initial, datagrams)
	key, _ := crypto.InitialKeys(h.Version, h.Dest)
	frames, _, err := key.Open(hello, h.Offset, 0, 0)
	if err != nil {
		f.Fatal(err)
	}
	frames = bytes.TrimRight(frames, "\x00")
	f.Add(slices.Concat(move(sealedInitial, frames), move(pause, []byte{99}), move(sealedInitial+moveKinds, frames), move(sealedInitial+2*moveKinds, frames)))
	f.Add(slices.Concat(move(asItIs, short(30)), move(toTheBystander, short(30)), move(sealedInitial, []byte{0x1c, 0, 0, 0})))
	f.Add(move(padded, long(header(packet.Initial, unknownVersion), 0, nil)))

	f.Fuzz(func(t *testing.T, moves []byte) {
		w := newWorld(t, false)
		bystander := w.connect()
		id := w.post(bystander)[0].data[1:9]
		received, answered := 0, 0
		count := func(answers []datagram) {
			for _, a := range answers {
				if a.to == stranger {
					answered += len(a.data)
				}
			}
			if s := w.server.Stats(); answered > 3*received || s.Handshakes > maxHandshakes || s.Connections != 1+s.Handshakes {
				t.Fatalf("%d bytes answer %d; %+v", answered, received, s)
			}
		}
		for m := range bytes.SplitSeq(moves[:min(len(moves), 8<<10)], nextMove) {
			if len(m) < 2 {
				continue
			}
			data, variant := m[1:], m[0]/moveKinds
			switch m[0] % moveKinds {
			case padded:
				data = slices.Concat(data, make([]byte, max(packet.MinDatagramSize-len(data), 0)))
			case sealedInitial:
				h := header(packet.Initial, []packet.Version{packet.Version1, packet.Version2}[variant>>2&1])
				h.Dest[0], h.Source = variant&3, h.Source[:variant>>3]
				data = long(h, packet.MinDatagramSize, data)
			case toTheBystander:
				data = slices.Concat(data[:1], id, data[1:])
			case pause:
				count(w.wait(time.Duration(data[0]) * 20 * time.Millisecond))
				continue
			}
			received += len(data)
			count(w.server.receive(fromStranger(data)))
		}
		w.wantWorking(bystander)
		count(w.wait(5 * time.Minute))
		w.wantState(1, 0)
	})
}
