package moqbench

import (
	"bytes"
	"encoding/hex"
	"errors"
	"testing"
	"time"

	"github.com/plait-quic/plait/moqt"
)

const ms = time.Millisecond

func newTestReceiver() *receiver {
	track := &Track{Interval: 20 * ms, Duration: 200 * ms, ObjectsPerGroup: 2, FirstObjectSize: 28, ObjectSize: 26}
	return &receiver{feed: &feed{Track: track, filler: []byte("abc")}}
}

func (r *receiver) take(at time.Duration, payload []byte) {
	r.receive(moqt.Object{Payload: payload}, at)
}

func TestMessagesFollowTheDraft(t *testing.T) {
	for want, got := range map[string][]byte{
		"01" + "00000096" + "00005355" + "00000a6a" + "00000021":                          startMessage{150, 21333, 2666, 33}.encode(),
		"02" + "0000000000000001" + "0000000000000002" + "00000003" + "00000002" + "6869": dataMessage{1, 2, 3, []byte("hi")}.encode(),
		"03" + "00000000000006d6" + "0000000000000007" + "000088a4":                       completionMessage{1750, 7, 34980}.encode(),
	} {
		if hex.EncodeToString(got) != want {
			t.Errorf("got %x, want %s", got, want)
		}
	}
}

func TestMetrics(t *testing.T) {
	r := newTestReceiver()
	r.take(0, r.start().encode())
	r.take(100*ms, dataMessage{0, 0, 0, []byte("abc")}.encode())
	r.take(126*ms, dataMessage{0, 1, 23, []byte("a")}.encode()) // sent 3 ms late, and 6 late here
	r.take(127*ms, dataMessage{0, 1, 23, []byte("a")}.encode())
	r.take(150*ms, completionMessage{4, 2, 60}.encode())
	r.take(160*ms, dataMessage{1, 1, 60, []byte("a")}.encode())
	r.take(161*ms, dataMessage{1, 0, 40, []byte("abd")}.encode())
	r.take(162*ms, dataMessage{1 << 63, 0, 40, []byte("abc")}.encode())
	if r.whole() || r.failure != nil || r.objects.count != 3 || r.groups.count != 2 || r.duplicates != 1 || r.damaged != 2 {
		t.Errorf("got %+v", r)
	}
	for name, tt := range map[string]struct{ got, want series }{
		"delta":              {r.delta, series{n: 2, sum: 26 + 34, latest: 34 * ms, utmost: 34 * ms}},
		"publisher variance": {r.publisherVariance, series{n: 3, sum: 3, utmost: 3 * ms}},
		"receive variance":   {r.receiveVariance, series{n: 3, sum: 6, utmost: 6 * ms}},
	} {
		if tt.got != tt.want {
			t.Errorf("%s: got %+v, want %+v", name, tt.got, tt.want)
		}
	}
	if r.take(170*ms, dataMessage{1, 0, 40, []byte("abc")}.encode()); !r.whole() {
		t.Error("the object that COMPLETION overtook does not make the track whole")
	}
}

func TestATrackMustBeginWithItsOwnStart(t *testing.T) {
	for _, tt := range []struct {
		first []byte
		want  error
	}{
		{dataMessage{data: []byte("abc")}.encode(), errNoStart},
		{completionMessage{}.encode(), errNoStart},
		{startMessage{1, 120, 120, 20}.encode(), errStranger},
	} {
		r := newTestReceiver()
		r.take(0, tt.first)
		if r.take(ms, r.start().encode()); !errors.Is(r.failure, tt.want) {
			t.Errorf("%x first: %v, want %v", tt.first, r.failure, tt.want)
		}
	}
}

func FuzzMessages(f *testing.F) {
	f.Add(startMessage{2, 28, 26, 20}.encode())
	f.Add(dataMessage{4, 1, 180, []byte("a")}.encode())
	f.Add(completionMessage{1, 1, 0}.encode())
	f.Fuzz(func(t *testing.T, payload []byte) {
		again := payload
		if m, err := parseStart(payload); err == nil {
			again = m.encode()
		} else if m, err := parseData(payload); err == nil {
			again = m.encode()
		} else if m, err := parseCompletion(payload); err == nil {
			again = m.encode()
		}
		r := newTestReceiver()
		if r.take(0, payload); !bytes.Equal(again, payload) || len(r.objects.words) > 1 {
			t.Errorf("%x became %x, and %d words are remembered", payload, again, len(r.objects.words))
		}
	})
}
