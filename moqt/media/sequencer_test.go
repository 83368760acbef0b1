package media

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/moqt/media/internal/container"
)

// A sequencerTest records what a sequencer that starts at group 1 gives out:
// "1.0" is a frame and "skip1.2" a frame that was given up.
type sequencerTest struct {
	sequencer
	now, wake time.Time
	out       []string
}

func newSequencerTest() *sequencerTest {
	s := &sequencerTest{now: time.Unix(0, 0)}
	s.emit = func(at moqt.Location, _ timedFrame) { s.out = append(s.out, fmt.Sprintf("%d.%d", at.Group, at.Object)) }
	s.skip = func(at moqt.Location) { s.out = append(s.out, fmt.Sprintf("skip%d.%d", at.Group, at.Object)) }
	s.startAt(1)
	return s
}

// play takes events such as "frame 1 0 3": a verb, then a group, a subgroup and an object.
func (s *sequencerTest) play(events ...string) {
	for _, event := range events {
		var o moqt.Object
		verb, numbers, _ := strings.Cut(event, " ")
		_, _ = fmt.Sscan(numbers, &o.Group, &o.Subgroup, &o.ID) // verbs need only some
		subgroup := moqt.Subgroup{Group: o.Group, ID: o.Subgroup, EndOfGroup: verb == "finlast"}
		switch verb {
		case "frame":
			s.add(o, timedFrame{}, s.now)
		case "end":
			o.Status = moqt.StatusEndOfGroup
			s.add(o, timedFrame{}, s.now)
		case "fin", "finlast", "reset":
			s.endSubgroup(subgroup, verb != "reset", s.now)
		case "gap":
			o.Status = moqt.StatusUnknown
			s.add(o, timedFrame{}, s.now)
		case "joined", "unjoined":
			s.joined(o.Location(), verb == "joined")
		case "finish":
			s.finish()
		case "wait":
			s.out, s.now = append(s.out, s.wake.Sub(s.now).String()), s.wake
		}
		s.wake = s.advance(s.now)
	}
}

func TestSequencer(t *testing.T) {
	for _, tt := range []struct{ name, events, want string }{
		{"a layer overtakes its base", "frame 1 1 1, frame 1 0 0, frame 1 0 2", "1.0 1.1 1.2"},
		{"a group overtakes the first", "frame 2 0 0, frame 1 0 0, end 1 0 1", "1.0 2.0"},
		{"the end overtakes a layer", "frame 1 0 0, end 1 0 2, fin 1 0, frame 2 0 0, frame 1 1 1", "1.0 1.1 2.0"},
		{"a stream marks the end", "frame 1 0 0, frame 2 0 0, finlast 1 0", "1.0 2.0"},
		{"nothing marks the end", "frame 1 0 0, fin 1 0, frame 2 0 0, wait", "1.0 250ms 2.0"},
		{"duplicates and the past", "frame 0 0 0, frame 1 0 0, frame 1 0 0, frame 1 0 1", "1.0 1.1"},
		{"a reset", "frame 1 0 0, frame 1 1 1, frame 1 0 2, frame 1 0 4, reset 1 1, frame 1 0 6, frame 2 0 0", "1.0 1.1 1.2 skip1.3 2.0"},
		{"a reset spares what another stream brings", "frame 1 0 0, frame 1 1 1, reset 1 1, frame 1 0 2, end 1 0 3, frame 2 0 0", "1.0 1.1 1.2 2.0"},
		{"a reset before the keyframe is whole", "frame 1 1 1, reset 1 1, frame 1 0 0, frame 1 0 2, frame 1 0 4", "1.0 1.1 1.2 skip1.3"},
		{"a keyframe is reset", "frame 1 1 1, reset 1 0, frame 2 0 0", "skip1.0 2.0"},
		{"a stream never opens", "frame 1 0 0, end 1 0 2, fin 1 0, frame 2 0 0, wait, frame 1 1 1", "1.0 5s skip1.1 2.0"},
		{"groups never begin", "frame 9 0 0, wait", "5s skip1.0 9.0"},
		{"the past is fetched", "frame 1 0 2, frame 1 0 0, frame 1 0 1, joined 1 0 1", "1.0 1.1 1.2"},
		{"the past cannot be fetched", "frame 1 0 2, unjoined 1 0 1, frame 1 0 3, frame 2 0 0", "skip1.0 2.0"},
		{"the past ends with its group", "frame 2 0 0, frame 1 0 0, joined 1 0 1", "1.0 2.0"},
		{"the past lacks its last frame", "frame 2 0 0, frame 1 0 0, gap 1 0 1, joined 1 0 1", "1.0 skip1.1 2.0"},
		{"the track ends", "frame 1 0 0, frame 1 0 2, frame 3 0 0, end 3 0 1, finish", "1.0 skip1.1 skip2.0 3.0"},
	} {
		s := newSequencerTest()
		s.play(strings.Split(tt.events, ", ")...)
		if got := strings.Join(s.out, " "); got != tt.want {
			t.Errorf("%s: got %q, want %q", tt.name, got, tt.want)
		}
	}
}

// However streams interleave, no frame is lost or out of place.
func TestSequencerUnderAnyInterleaving(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		layers := Layers{0, 2, 1, 2}
		var streams [][]string
		var want []string
		for group := 1; group <= 3; group++ {
			var subgroups [3][]string
			length := rapid.Uint64Range(1, 9).Draw(t, "length")
			for id := range length {
				layer := layers.of(id)
				subgroups[layer] = append(subgroups[layer], fmt.Sprint("frame ", group, layer, id))
				want = append(want, fmt.Sprintf("%d.%d", group, id))
			}
			subgroups[0] = append(subgroups[0], fmt.Sprint("end ", group, 0, length))
			for layer, events := range subgroups {
				if len(events) > 0 {
					streams = append(streams, append(events, fmt.Sprint("fin ", group, layer)))
				}
			}
		}
		s := newSequencerTest()
		for len(streams) > 0 {
			i := rapid.IntRange(0, len(streams)-1).Draw(t, "stream")
			s.play(streams[i][0])
			if streams[i] = streams[i][1:]; len(streams[i]) == 0 {
				streams = slices.Delete(streams, i, i+1)
			}
		}
		if !slices.Equal(s.out, want) || s.bytes != 0 || len(s.groups) != 0 {
			t.Fatalf("got %v, want %v; %d bytes in %d groups are left", s.out, want, s.bytes, len(s.groups))
		}
	})
}

func TestSequencerIsBounded(t *testing.T) {
	big := timedFrame{Frame: container.Frame{Data: make([]byte, 1<<20)}}
	s := newSequencerTest()
	for id := range uint64(40) {
		s.add(moqt.Object{Group: 1, ID: id + 1}, big, s.now)
		s.advance(s.now)
	}
	if s.bytes != 0 || !slices.Equal(s.out, []string{"skip1.0"}) {
		t.Errorf("a group without its keyframe holds %d bytes and gives %v", s.bytes, s.out)
	}
	for group := range uint64(2 * maxHeldGroups) {
		s.play(fmt.Sprint("fin ", 2*group+10, 0))
	}
	if len(s.groups) > maxHeldGroups {
		t.Errorf("%d groups are held", len(s.groups))
	}
}

// Whatever a peer sends, frames come out in ascending order and nothing stays behind.
func FuzzSequencer(f *testing.F) {
	f.Add([]byte("\x00\x01\x00\x00\x00\x02\x01\x01\x04\x01\x00\x00\x01\x01\x00\x01\x00\xff\x00\x00"))
	f.Fuzz(func(t *testing.T, script []byte) {
		s := newSequencerTest()
		var last moqt.Location
		s.emit = func(at moqt.Location, _ timedFrame) {
			if at.Compare(last) <= 0 || at.Object > 0 && at != (moqt.Location{Group: last.Group, Object: last.Object + 1}) {
				t.Fatalf("%v follows %v", at, last)
			}
			last = at
		}
		verbs := []string{"frame", "end", "fin", "finlast", "reset", "gap", "joined", "unjoined"}
		for ; len(script) >= 4; script = script[4:] {
			group := uint64(script[1] % 8)
			if script[1] == 0xff {
				group = math.MaxUint64
			}
			s.now = s.now.Add(time.Duration(script[0]>>4) * time.Second / 4)
			s.play(fmt.Sprint(verbs[int(script[0]&15)%len(verbs)], " ", group, script[2]%3, script[3]%8))
		}
		if s.finish(); s.bytes != 0 {
			t.Fatalf("%d bytes are left", s.bytes)
		}
	})
}
