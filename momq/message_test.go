package momq

import (
	"encoding/hex"
	"reflect"
	"strings"
	"testing"

	"github.com/plait-quic/plait/scheduler"
)

type message interface {
	encode() []byte
	decode([]byte) error
}

// layouts are the examples of docs/momq.md.
var layouts = []struct {
	message message
	hex     string
}{
	{
		&ruleMessage{opInstall, Rule{
			ID: 7, Priority: 300,
			Match:   []Match{Equals("t", "P"), Exists("d")},
			Actions: []Action{Urgency(255), Balance(scheduler.MultiPath), Prefer("c", "f"), Affinity("d")},
		}},
		"07 00 812c  02 0174 00 0150 0164 01 00  04 01 01 ff 02 01 01 03 04 0163 0166 04 02 0164",
	},
	{&ruleMessage{opRemove, Rule{ID: 7}}, "07 01 00 00 00"},
	{&resultMessage{7, StatusInvalidRule, "no"}, "07 03 02 6e6f"},
	{
		&reportMessage{2, []Path{{0, PathActive, scheduler.Labels{"c": "f"}}, {1, PathDegraded, scheduler.Labels{}}}},
		"02 02  00 00 01 0163 0166  01 01 00",
	},
	{&labelsMessage{1, scheduler.Labels{"c": "m", "l": "w"}}, "01 02 0163 016d 016c 0177"},
}

func unhex(t testing.TB, text string) []byte {
	t.Helper()
	b, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func blank(like message) message {
	return reflect.New(reflect.TypeOf(like).Elem()).Interface().(message)
}

func TestLayouts(t *testing.T) {
	for _, c := range layouts {
		body := unhex(t, c.hex)
		if got := c.message.encode(); string(got) != string(body) {
			t.Errorf("%T encodes as %x, want %x", c.message, got, body)
		}
		if got := blank(c.message); got.decode(body) != nil || !reflect.DeepEqual(got, c.message) {
			t.Errorf("%x decodes as %+v, want %+v", body, got, c.message)
		}
		for n := range body {
			if blank(c.message).decode(body[:n]) == nil {
				t.Errorf("%T: the first %d bytes pass for a message", c.message, n)
			}
		}
		if blank(c.message).decode(append(body, 0)) == nil {
			t.Errorf("%T: a trailing byte passes", c.message)
		}
	}
}

func TestMalformedMessages(t *testing.T) {
	for name, c := range map[string]struct {
		message message
		hex     string
	}{
		"unknown operation":    {new(ruleMessage), "07 02 00 00 00"},
		"endless matches":      {new(ruleMessage), "07 00 00 ffffffffffffffffff"},
		"endless paths":        {new(reportMessage), "01 ffffffffffffffffff"},
		"endless labels":       {new(labelsMessage), "00 ffffffffffffffffff"},
		"path ID past 32 bits": {new(labelsMessage), "f100000000 00"},
		"repeated label":       {new(labelsMessage), "00 02 0163 016d 0163 0166"},
	} {
		if c.message.decode(unhex(t, c.hex)) == nil {
			t.Errorf("%s: no error", name)
		}
	}
}

func TestReportListsEveryPathWhateverTheLabels(t *testing.T) {
	var m, got reportMessage
	for id := range scheduler.PathID(64) {
		m.paths = append(m.paths, Path{ID: ^id, Labels: scheduler.Labels{"k": strings.Repeat("v", 4083)}})
	}
	body := m.encode()
	if err := got.decode(body); err != nil || len(body) > maxBody || len(got.paths) != 64 || !got.paths[7].equal(m.paths[7]) {
		t.Errorf("%d bytes hold %d paths: %v", len(body), len(got.paths), err)
	}
}

// FuzzMessages reads the input as each of the four messages.
func FuzzMessages(f *testing.F) {
	for _, c := range layouts {
		f.Add(unhex(f, c.hex))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		for _, m := range []message{new(ruleMessage), new(resultMessage), new(reportMessage), new(labelsMessage)} {
			if len(body) > maxBody/2 || m.decode(body) != nil {
				continue
			}
			if again := blank(m); again.decode(m.encode()) != nil || !reflect.DeepEqual(m, again) {
				t.Errorf("%+v comes back as %+v", m, again)
			}
		}
	})
}
