package wire

import (
	"bytes"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"
)

var messages16 = []vector{
	{true, "20 0010 04 01022f78 014064 0103030074 0d40c8", &Setup{
		FromClient: true, Path: Some("/x"), MaxRequestID: 100,
		Tokens: []Token{{Action: UseValue, Value: []byte("t")}}, Others: []Pair{{Type: 0x10, Value: 200}},
	}},
	{true, "21 0001 00", &Setup{}},
	{true, "10 0002 0175", &GoAway{URI: "u"}},
	{true, "15 0002 4100", &MaxRequestID{Limit: 256}},
	{true, "1a 0001 05", &MaxRequestID{5, true}},
	{true, "4050 0002 abcd", &Extension{0x50, []byte{0xab, 0xcd}}},
	{true, "03 001a 02 0201610162 0176 06 0205 0e00 1040c8 0104 04030105 0102 1009", &Subscribe{
		RequestHead{2, ab, Params{
			ObjectTimeout: Some(5 * time.Millisecond), Forward: Some(false), Priority: Some[uint8](200),
			Filter: Some(Filter{AbsoluteRange, Location{3, 1}, 5}), Order: Some[uint8](Descending), NewGroup: Some[uint64](9),
		}}, "v",
	}},
	{true, "04 000c 02 07 02 0801 01020203 0e4064", &Addressed{2, &SubscribeOK{
		7, Params{Expires: Some(time.Millisecond), Largest: Some(Location{2, 3})}, unhex("0e64"),
	}}},
	{true, "1d 0011 01 0201610162 0176 09 00 0b05 0e4064 1402", &Publish{RequestHead{ID: 1, Namespace: ab}, "v", 9, unhex("0b04 0e64 1402")}},
	{true, "1e 0004 01 01 1001", &Addressed{1, &RequestOK{Params: Params{Forward: Some(true)}, AcceptsPublish: true}}},
	{true, "0b 0006 02 06 03 026f6b", &Addressed{2, &PublishDone{doneTooFarBehind, 3, "ok"}}},
	{true, "0b 0004 02 05 00 00", &Addressed{2, &PublishDone{Status: doneExpired}}},
	{true, "02 0005 06 02 01 1001", &Addressed{2, &RequestUpdate{6, Params{Forward: Some(true)}}}},
	{true, "0a 0001 02", &Addressed{2, &Cancel{Kind: Unsubscribe}}},
	{true, "16 000e 04 01 0201610162 0176 0102 0300 00", &Fetch{
		RequestHead: RequestHead{ID: 4, Namespace: ab}, Kind: Standalone, Name: "v", Start: Location{1, 2}, End: Location{3, WholeGroup},
	}},
	{true, "16 0005 04 03 02 01 00", &Fetch{RequestHead: RequestHead{ID: 4}, Kind: AbsoluteJoining, Joins: 2, JoinStart: 1}},
	{true, "18 0005 04 01 0305 00", &Addressed{4, &FetchOK{EndOfTrack: true, End: Location{3, 4}}}},
	{true, "17 0001 04", &Addressed{4, &Cancel{Kind: CancelFetch}}},
	{true, "0d 0008 00 0201610162 00 00", &TrackStatus{RequestHead: RequestHead{Namespace: ab}}},
	{true, "06 0007 00 0201610162 00", &PublishNamespace{RequestHead{Namespace: ab}}},
	{true, "09 0001 00", &Addressed{0, &Cancel{Kind: WithdrawNamespace}}},
	{true, "0c 0005 00 05 026e6f", &Addressed{0, &Cancel{RevokeNamespace, 5, "no"}}},
	{true, "07 0002 08 00", &Addressed{8, &RequestOK{}}},
	{true, "05 0006 08 10 01 026e6f", &Addressed{8, &RequestError{Code: 0x10, Retry: time.Millisecond, Reason: "no"}}},
	{false, "11 0006 02 00 00 01 1000", &SubscribeTracks{RequestHead{ID: 2, Params: Params{Forward: Some(false)}}}},
	{false, "11 0004 02 00 01 00", &SubscribeNamespace{RequestHead: RequestHead{ID: 2}}},
	{false, "11 0004 02 00 02 00", &SubscribeNamespace{RequestHead{ID: 2}, true}},
	{false, "07 0002 02 00", &Addressed{2, &RequestOK{}}},
	{false, "08 0005 0201610162", &Namespace{Suffix: ab}},
	{false, "0e 0001 00", &Namespace{Done: true}},
}

var streams16 = []streamVector{
	{"the draft's first example", "14 02 00 00 00 0004 0004", false, false, []Object{{Size: 4}, {ID: 1, Size: 4}}},
	{"properties and a status", "1d 02 4064 03 c8 01 04 78010161 4040  00 00 0003", false, true, []Object{
		{Group: 100, Subgroup: 3, ID: 1, Priority: 200, Size: 64, Properties: unhex("b8010161")},
		{Group: 100, Subgroup: 3, ID: 2, Priority: 200, Status: EndOfGroup},
	}},
	{"fetch, with absolute IDs", "05 04 1f 09 00 02 09 01  03 00 01  07 01 06 00  410c 09 ffffffffffffffff 00  404c 05 00 02", true, true, []Object{
		{Group: 9, ID: 2, Priority: 9, Size: 1}, {Group: 9, ID: 3, Priority: 9, Size: 1}, {Group: 9, Subgroup: 1, ID: 6, Priority: 9},
		{Group: 9, ID: WholeGroup, Status: Unknown}, {Group: 5, Priority: 9, Datagram: true, Size: 2},
	}},
}

var messages19 = []vector{
	{true, "af00 0004 0640 0203", &Setup{MaxRanges: 64, MaxUpdates: 3}},
	{true, "10 0004 0175 83e8", &GoAway{URI: "u", Timeout: time.Second}},
	// The first filter is the draft's example.
	{false, "03 0015 00 00 00 03 25 05 00 03020505 00 02 0107 03 04 01 3c 0000", &Subscribe{RequestHead: RequestHead{Params: Params{Ranges: RangeFilters{
		{Field: FieldSubgroup, Ranges: []Range{{3, 5}, {10, 15}}},
		{Field: FieldSubgroup, Set: 1, Ranges: []Range{{7, math.MaxUint64}}},
		{Field: FieldObjectProperty, Set: 1, Property: 0x3c, Ranges: []Range{{0, 0}}},
	}}}}},
	{false, "02 0004 02 01 26 00", &RequestUpdate{2, Params{Ranges: RangeFilters{{Field: FieldObjectID, Removed: true}}}}},
	{false, "51 000c 02 00 03 2001 0202 07 03 00 0e 05", &SubscribeTracks{RequestHead{ID: 2, Params: Params{
		Priority: Some[uint8](1), Order: Some[uint8](Descending),
		Ranges: RangeFilters{{Field: FieldTrackProperty, Property: 0x0e, Ranges: []Range{{5, math.MaxUint64}}}},
	}}}},
	{false, "1d 0007 01 00 00 09 01 2202", &Publish{RequestHead: RequestHead{ID: 1, Params: Params{Order: Some[uint8](Descending)}}, Alias: 9}},
	{false, "05 0003 36 00 00", &RequestError{Code: codeInvalidFilter}},
}

func frame(d Draft, typ uint64, body string) []byte {
	b, _ := d.AppendMessage(nil, &Extension{typ, unhex(body)})
	return b
}

func TestWhatADraftForbids(t *testing.T) {
	for _, c := range []struct {
		draft        Draft
		control      bool
		typ          uint64
		body, reason string
	}{
		{Draft16, true, typeClientSetup, "02 0201", "announces 2"},
		{Draft16, true, typeClientSetup, "02 0201 0001", "repeated"},
		{Draft16, true, typeSubscribe, "00 00 00 00", "no fields"},
		{Draft16, true, typeSubscribe, "00 010161 00 01 0401", "unknown"},
		{Draft16, true, typeSubscribe, "00 010161 00 01 204100", "PRIORITY"},
		{Draft16, true, typeSubscribe, "00 010161 00 01 2104 04050004", "ends before"},
		{Draft16, true, typeSubscribeOK, "00 00 00 2203", "track property"},
		{Draft16, true, typeUnsubscribe, "00 00", "length"},
		{Draft16, false, typeSubscribeNamespace16, "00 00 03 00", "options"},
		{Draft16, false, typeSubscribe, "00 010161 00 00", "unknown"},
		{Draft19, true, typeGoAway, "00 00 01", "length"},
		{Draft19, false, typePublishOK, "00", "unknown"},
		{Draft19, false, typeRequestOK, "01 2201", "does not belong"},
		{Draft19, false, typeSubscribeNamespace, "00 00 01 1001", "does not belong"},
		{Draft19, false, typeSubscribe, "00 00 00 01 29 03 000200", "does not belong"},
		{Draft19, false, typeSubscribe, "00 00 00 01 28 01 00", "length"},
	} {
		_, _, err := parse(c.draft, frame(c.draft, c.typ, c.body), c.control)
		wantError(t, c.body, err, ProtocolViolation, c.reason)
	}
	for _, encoded := range []string{"4050 00 00 00", "6f00", "932b3e28"} {
		_, _, err := readStream(Draft16, unhex(encoded), false)
		wantError(t, encoded, err, ProtocolViolation, "stream type")
	}
}

func TestDraft16IgnoresAParameterOutOfPlace(t *testing.T) {
	m, _, err := Draft16.ParseControl(frame(Draft16, typeTrackStatus, "00 010161 00 01 2001"))
	if err != nil || m.(*TrackStatus).Params.Priority.Set {
		t.Errorf("got %+v, %v", m, err)
	}
}

func TestCodesAreMapped(t *testing.T) {
	const grease = 0x9d
	for code, want := range map[uint64][3]uint64{ // in drafts 19, 18 and 16
		0x10: {0x10, 0x10, 0x10}, grease: {}, codeGoingAway: {6, 6, 0}, codeDuplicateSubscription: {0, 0x19, 0x19},
		codeUnsupportedExtension: {0x33, 0x33, 3}, codeInvalidFilter: {0x36, 3, 3}, CodeRedirect: {0x34, 0x34, 0},
	} {
		for i, d := range Drafts {
			b, _ := d.AppendMessage(nil, &RequestError{Code: code})
			m, _, err := d.ParseMessage(b)
			if a, ok := m.(*Addressed); ok {
				m = a.Message
			}
			if err != nil || m.(*RequestError).Code != want[i] {
				t.Errorf("%s: code %#x arrives as %+v (%v)", d.ALPN(), code, m, err)
			}
		}
	}
	if m, _, _ := Draft18.ParseMessage(frame(Draft18, typePublishDone, "809d 00 00")); m.(*PublishDone).Status != 0 || Draft18.DecodeReset(grease) != 0 {
		t.Error("an unknown code is not taken for INTERNAL_ERROR")
	}
	if d := Draft16; d.EncodeReset(resetUnknownStatus) != 4 || d.DecodeReset(4) != resetUnknownStatus || d.EncodeReset(resetGoingAway) != resetCanceled {
		t.Error("draft 16's reset codes are not mapped")
	}
}

func TestDraft16LeavesOutWhatItCannotSay(t *testing.T) {
	properties := AppendPairs(nil, []Pair{{Type: PropertyObjectTimeout}, {Type: 0x40, Value: 1 << 62}, {Type: 0x42, Value: 1}})
	b, err := Draft16.AppendMessage(nil, &SubscribeOK{Properties: properties})
	if want := unhex("04 0006 00 00 00 404201"); err != nil || !bytes.Equal(b, want) {
		t.Errorf("got %x (%v), want %x", b, err, want)
	}
	if _, err := Draft16.AppendMessage(nil, &Publish{}); err == nil {
		t.Error("a namespace without fields was framed")
	}
	var o Object
	if _, err := Draft16.ParseDatagram(unhex("0d 00 00 02 0109"), &o); err != nil || CheckObjectProperties(o.Properties, Location{}) == nil {
		t.Errorf("broken properties arrive as %x (%v)", o.Properties, err)
	}
}

func TestFramingAnObjectAllocatesNothing(t *testing.T) {
	b, o := make([]byte, 0, 256), Object{Size: 1, Properties: unhex("0b04 0e64 1402 b7f6 0161")}
	for _, d := range Drafts {
		if n := testing.AllocsPerRun(10, func() { d.AppendDatagram(d.AppendObject(b, &Stream{}, &o), 0, &o) }); n > 0 {
			t.Errorf("%s: %v allocations", d.ALPN(), n)
		}
	}
}

func TestRangeFilters(t *testing.T) {
	one := []Range{{1, 1}}
	// Subgroup 1 with priority 1, or any object with property 2 in a track with property 4.
	filters := RangeFilters{
		{Field: FieldSubgroup, Ranges: one}, {Field: FieldPriority, Ranges: one},
		{Field: FieldObjectProperty, Set: 200, Property: 2, Ranges: one}, {Field: FieldTrackProperty, Set: 200, Property: 4, Ranges: one},
	}
	for i, c := range []struct {
		track  string
		object Object
		want   bool
	}{
		{"", Object{Subgroup: 1, Priority: 1}, true},
		{"", Object{Subgroup: 1, Priority: 2}, false},
		{"", Object{Subgroup: 1, Priority: 1, Datagram: true}, false},
		{"0401", Object{Properties: unhex("0b02 0201")}, true},
		{"0402", Object{Properties: unhex("0201")}, false},
		{"0401", Object{}, false},
	} {
		if got := filters.Pass(unhex(c.track), &c.object); got != c.want {
			t.Errorf("case %d passes: %v", i, got)
		}
	}
	update := RangeFilters{{Field: FieldSubgroup, Removed: true}, {Field: FieldPriority, Set: 3}}
	if got := filters.Updated(update); !reflect.DeepEqual(got, RangeFilters{update[1], filters[2], filters[3]}) {
		t.Errorf("updated to %+v", got)
	}
	for body, reason := range map[string]string{
		"01 25 06 00 0101 0101 01":          "more than 2",
		"02 25 02 0001 00 02 0002":          "twice",
		"01 27 03 00 8100":                  "255",
		"01 28 03 00 03 00":                 "no integer",
		"01 26 0b 00 01 ffffffffffffffffff": "ascend",
	} {
		m, _, err := Draft19.ParseMessage(frame(Draft19, typeRequestUpdate, "00"+body))
		if err == nil {
			err = m.(*RequestUpdate).Params.Ranges.Check(2)
		}
		if _, fatal := err.(*Error); fatal || err == nil || !strings.Contains(err.Error(), reason) { //nolint:errorlint // never wrapped
			t.Errorf("%s: got %v, want a refusal about %q", body, err, reason)
		}
	}
}
