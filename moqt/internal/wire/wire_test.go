package wire

import (
	"bytes"
	"encoding/hex"
	"errors"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"
)

const d18 = Draft18

func unhex(s string) []byte {
	b, err := hex.DecodeString(strings.ReplaceAll(s, " ", ""))
	if err != nil {
		panic(err)
	}
	return b
}

func TestVarint(t *testing.T) {
	// The draft's examples, and the edges of each length.
	for encoded, want := range map[string]uint64{
		"25": 37, "bbbd": 15293, "ed7f3e7d": 226442877, "faa1a0e403d8": 2893212287960,
		"fc8998abc66bc0": 151288809941952, "fefa318fa8e3ca11": 70423237261249041,
		"ffffffffffffffffff": math.MaxUint64,
		"7f":                 127, "8080": 128, "bfff": 16383, "c04000": 16384,
		"feffffffffffffff": 1<<56 - 1, "ff0100000000000000": 1 << 56,
	} {
		b := unhex(encoded)
		if got := AppendVarint(nil, want); !bytes.Equal(got, b) {
			t.Errorf("%d encodes as %x, want %s", want, got, encoded)
		}
		if v, n := ReadVarint(b); v != want || n != len(b) {
			t.Errorf("%s decodes as %d in %d bytes", encoded, v, n)
		}
		if _, n := ReadVarint(b[:len(b)-1]); n != 0 {
			t.Errorf("%s decodes without its last byte", encoded)
		}
	}
	if v, n := ReadVarint(unhex("8025")); v != 37 || n != 2 {
		t.Errorf("a longer encoding than needed gives %d in %d bytes", v, n)
	}
}

var ab = []string{"a", "b"}

type vector struct {
	control bool
	encoded string
	message Message
}

// The bytes are worked out from the drafts' figures, not from the encoder.
var messages = map[Draft][]vector{Draft16: messages16, Draft18: messages18, Draft19: messages19}

var messages18 = []vector{
	{true, "af00 0013 01022f78 0203030074 020168 020170 0901 0000", &Setup{
		Path: Some("/x"), Authority: Some("h"), Implementation: "p",
		Tokens: []Token{{Action: UseValue, Value: []byte("t")}}, Others: []Pair{{Type: 0x10, Value: 1}, {Type: 0x10}},
	}},
	{true, "10 0005 0175 83e8 04", &GoAway{"u", time.Second, Some[uint64](4)}},
	{true, "50 0002 abcd", &Extension{0x50, []byte{0xab, 0xcd}}},
	{false, "10 0002 00 00", &GoAway{}},
	{false, "03 001d 02 0201610162 0176 08 0205 0206 0207 0a00 10c8 0104 04030102 0102 1009", &Subscribe{
		RequestHead{2, ab, Params{
			ObjectTimeout: Some(5 * time.Millisecond), Rendezvous: Some(6 * time.Millisecond),
			SubgroupTimeout: Some(7 * time.Millisecond), Forward: Some(false), Priority: Some[uint8](200),
			Filter: Some(Filter{AbsoluteRange, Location{3, 1}, 5}), Order: Some[uint8](Descending), NewGroup: Some[uint64](9),
		}}, "v",
	}},
	{false, "0d 000e 00 00 00 02 0304 01070874 0002 0207", &TrackStatus{RequestHead: RequestHead{Params: Params{
		Tokens: []Token{{RegisterAlias, 7, 8, []byte("t")}, {Action: UseAlias, Alias: 7}},
	}}}},
	{false, "04 0009 07 02 0801 010203 0e05", &SubscribeOK{
		7, Params{Expires: Some(time.Millisecond), Largest: Some(Location{2, 3})}, unhex("0e05"),
	}},
	{false, "1d 000e 01 0201610162 0176 09 01 1001 2202", &Publish{
		RequestHead{1, ab, Params{Forward: Some(true)}}, "v", 9, unhex("2202"),
	}},
	{false, "0b 0005 02 03 026f6b", &PublishDone{2, 3, "ok"}},
	{false, "16 0010 04 01 0201610162 0176 0102 0300 01 0a00", &Fetch{
		RequestHead: RequestHead{4, ab, Params{Fill: Some[time.Duration](0)}},
		Kind:        Standalone, Name: "v", Start: Location{1, 2}, End: Location{3, WholeGroup},
	}},
	{false, "16 0005 04 02 02 01 00", &Fetch{RequestHead: RequestHead{ID: 4}, Kind: RelativeJoining, Joins: 2, JoinStart: 1}},
	{false, "18 0004 01 0305 00", &FetchOK{EndOfTrack: true, End: Location{3, 4}}},
	{false, "06 0007 00 0201610162 00", &PublishNamespace{RequestHead{Namespace: ab}}},
	{false, "50 0003 02 00 00", &SubscribeNamespace{RequestHead: RequestHead{ID: 2}}},
	{false, "51 0005 02 00 01 1000", &SubscribeTracks{RequestHead{ID: 2, Params: Params{Forward: Some(false)}}}},
	{false, "08 0005 0201610162", &Namespace{Suffix: ab}},
	{false, "0e 0001 00", &Namespace{Done: true}},
	{false, "0f 0007 0201610162 0176", &PublishBlocked{ab, "v"}},
	{false, "02 0008 06 01 34 0201610162", &RequestUpdate{6, Params{Prefix: Some(ab)}}},
	{false, "07 0001 00", &RequestOK{}},
	{false, "05 0005 10 01 026e6f", &RequestError{Code: 0x10, Retry: time.Millisecond, Reason: "no"}},
	{false, "05 000c 34 00 00 0175 0201610162 0176", &RequestError{Code: CodeRedirect, Redirect: Redirect{"u", ab, "v"}}},
}

func parse(d Draft, b []byte, control bool) (Message, int, error) {
	if control {
		return d.ParseControl(b)
	}
	return d.ParseMessage(b)
}

func TestMessages(t *testing.T) {
	for _, d := range Drafts {
		t.Run(d.ALPN(), func(t *testing.T) { testMessages(t, d) })
	}
}

func testMessages(t *testing.T, d Draft) {
	for _, c := range messages[d] {
		want := unhex(c.encoded)
		if got, err := d.AppendMessage(nil, c.message); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%T encodes as %x (%v), want %x", c.message, got, err, want)
			continue
		}
		if m, n, err := parse(d, append(want, 0xff), c.control); err != nil || n != len(want) || !reflect.DeepEqual(m, c.message) {
			t.Errorf("%x parses as %+v in %d bytes (%v), want %+v", want, m, n, err, c.message)
		}
		for i := range want {
			if _, _, err := parse(d, want[:i], c.control); !errors.Is(err, ErrShort) {
				t.Errorf("%d bytes of %T: %v, want ErrShort", i, c.message, err)
			}
		}
	}
}

func TestOversizedFields(t *testing.T) {
	if _, err := d18.AppendMessage(nil, &Extension{Body: make([]byte, MaxMessageSize+1)}); err == nil {
		t.Error("a message that outgrows its length field was framed")
	}
	b, _ := d18.AppendMessage(nil, &PublishDone{Reason: "x" + strings.Repeat("é", MaxReasonSize)})
	m, _, err := d18.ParseMessage(b)
	if err != nil || m.(*PublishDone).Reason != "x"+strings.Repeat("é", MaxReasonSize/2-1) {
		t.Errorf("a long reason is not cut between characters: %v", err)
	}
}

func wantError(t *testing.T, name string, err error, code uint64, reason string) {
	t.Helper()
	if e, ok := errors.AsType[*Error](err); !ok || e.Code != code || !strings.Contains(e.Reason, reason) {
		t.Errorf("%s: got %v, want code %#x about %q", name, err, code, reason)
	}
}

func TestMalformedMessages(t *testing.T) {
	long := strings.Repeat("78", MaxNameSize)
	for _, c := range []struct {
		typ          byte
		body, reason string
		code         uint64
	}{
		{0x3f, "", "unknown", ProtocolViolation},
		{typeRequestOK, "", "length", ProtocolViolation},
		{typeNamespace, "00 00", "length", ProtocolViolation},
		{typeNamespace, "01 00", "empty field", ProtocolViolation},
		{typeNamespace, "21" + strings.Repeat("0161", 33), "32 fields", ProtocolViolation},
		{typePublishBlocked, "01 9000" + long + "0178", "4097 bytes", ProtocolViolation},
		{typePublishDone, "00 00 8401", "reason", ProtocolViolation},
		{typeGoAway, "a001", "URI", ProtocolViolation},
		{typeFetch, "00 04", "fetch type", ProtocolViolation},
		{typeFetchOK, "02 0000 00", "End Of Track", ProtocolViolation},
		{typeRequestOK, "01 3f00", "unknown", ProtocolViolation},
		{typeRequestOK, "02 2001 0001", "repeated", ProtocolViolation},
		{typeRequestOK, "02 2001 ffffffffffffffffff", "overflows", ProtocolViolation},
		{typeRequestOK, "01 0401", "does not belong", ProtocolViolation},
		{typeRequestOK, "01 1002", "FORWARD", ProtocolViolation},
		{typeRequestOK, "01 2203", "GROUP_ORDER", ProtocolViolation},
		{typeRequestOK, "01 21 0105", "filter type", ProtocolViolation},
		{typeRequestOK, "01 21 0c 04 0100 ffffffffffffffffff", "overflows", ProtocolViolation},
		{typeRequestOK, "00 2200", "track property", ProtocolViolation},
		{typeRequestOK, "00 0b02 3002", "track property", ProtocolViolation},
		{typeRequestOK, "00 0b02 0b00", "nested", KeyValueFormatting},
		{typeRequestOK, "00 01 c10000", "65536 bytes", ProtocolViolation},
		{typeRequestUpdate, "00 01 03 0104", "alias type", KeyValueFormatting},
		{typeRequestUpdate, "00 11 03 020300" + strings.Repeat("00 020300", 16), "16 tokens", ProtocolViolation},
		{typeRequestUpdate, "00 01 25 00", "unknown", ProtocolViolation},
		{typeRequestUpdate, "00 01 03 0102", "token", KeyValueFormatting},
	} {
		b, _ := d18.AppendMessage(nil, &Extension{uint64(c.typ), unhex(c.body)})
		_, _, err := d18.ParseMessage(b)
		wantError(t, c.reason, err, c.code, c.reason)
	}
}

// readStream parses a data stream that has its payloads left out.
func readStream(d Draft, b []byte, descending bool) (header Stream, objects []Object, err error) {
	n, err := d.ParseHeader(b, &header)
	header.Descending = descending
	for s := header; err == nil && n < len(b); {
		var o Object
		b = b[n:]
		if n, err = d.ParseObject(b, &s, &o); err == nil {
			objects = append(objects, o)
		}
	}
	return header, objects, err
}

func writeStream(d Draft, s Stream, objects []Object) []byte {
	b := d.AppendHeader(nil, &s)
	for i := range objects {
		b = d.AppendObject(b, &s, &objects[i])
	}
	return b
}

type streamVector struct {
	name, encoded     string
	descending, exact bool // exact: this is the form that we send
	objects           []Object
}

var streams = map[Draft][]streamVector{Draft16: streams16, Draft18: streams18, Draft19: streams18}

var streams18 = []streamVector{
	{"the draft's first example", "14 02 00 00 00 0004 0004", false, false, []Object{{Size: 4}, {ID: 1, Size: 4}}},
	{"properties, gaps and a status", "5d 02 07 03 09 01 020205 04 02 00 0000 00 00 0003", false, true, []Object{
		{Group: 7, Subgroup: 3, ID: 1, Priority: 9, Size: 4, Properties: unhex("0205")},
		{Group: 7, Subgroup: 3, ID: 4, Priority: 9},
		{Group: 7, Subgroup: 3, ID: 5, Priority: 9, Status: EndOfGroup},
	}},
	{"subgroup ID of the first object", "32 00 01 0501 0001", false, false, []Object{
		{Group: 1, Subgroup: 5, ID: 5, Size: 1, DefaultPriority: true}, {Group: 1, Subgroup: 5, ID: 6, Size: 1, DefaultPriority: true},
	}},
	{"fetch", "05 04 1f 03 00 02 09 01  03 00 01  27 01 03 020205 00  810c 03 0a 00  4c 01 00 02", false, true, []Object{
		{Group: 3, ID: 2, Priority: 9, Size: 1}, {Group: 3, ID: 3, Priority: 9, Size: 1},
		{Group: 3, Subgroup: 1, ID: 6, Priority: 9, Properties: unhex("0205")},
		{Group: 3, ID: 10, Status: Unknown}, {Group: 5, Priority: 9, Datagram: true, Size: 2},
	}},
	{"fetch without subgroup IDs", "05 04 1c 03 02 09 01  00 01", false, false, []Object{
		{Group: 3, ID: 2, Priority: 9, Size: 1}, {Group: 3, ID: 3, Priority: 9, Size: 1},
	}},
	{"descending fetch, relative subgroups", "05 04 1f 09 04 00 01 01  01 01  0e 02 00 01", true, false, []Object{
		{Group: 9, Subgroup: 4, Priority: 1, Size: 1}, {Group: 9, Subgroup: 4, ID: 1, Priority: 1, Size: 1},
		{Group: 6, Subgroup: 5, Priority: 1, Size: 1},
	}},
}

func TestStreams(t *testing.T) {
	for _, d := range Drafts {
		t.Run(d.ALPN(), func(t *testing.T) { testStreams(t, d) })
	}
}

func testStreams(t *testing.T, d Draft) {
	for _, c := range streams[d] {
		b := unhex(c.encoded)
		header, objects, err := readStream(d, b, c.descending)
		if err != nil || !reflect.DeepEqual(objects, c.objects) {
			t.Errorf("%s: got %+v (%v), want %+v", c.name, objects, err, c.objects)
		}
		if got := writeStream(d, header, c.objects); c.exact && !bytes.Equal(got, b) {
			t.Errorf("%s: encodes as %x, want %x", c.name, got, b)
		}
		for i := range b {
			if _, _, err := readStream(d, b[:i], c.descending); err != nil && !errors.Is(err, ErrShort) {
				t.Errorf("%s: its first %d bytes are blamed on the peer: %v", c.name, i, err)
			}
		}
	}
}

func TestMalformedStreams(t *testing.T) {
	for encoded, reason := range map[string]string{
		"16": "stream type", "20": "stream type", "8090": "stream type",
		"30 00 00 00 00 01":                      "status",
		"31 00 00 00 020205 00 03":               "has properties",
		"31 00 00 00 c10001":                     "properties of 65537",
		"30 00 00 ffffffffffffffffff 01 00 01":   "overflows",
		"05 00 14 00 00 01":                      "prior",
		"05 00 1d 00 00 00 01":                   "prior",
		"05 00 810c 00 00 00  00 01":             "prior",
		"05 00 8080":                             "flags",
		"05 00 808c 00 00 01":                    "payload",
		"05 00 1c 01 00 00 01  0c 01 00 01":      "below zero",
		"05 00 1c 00 ffffffffffffffffff 00 0100": "overflows",
	} {
		_, _, err := readStream(d18, unhex(encoded), true)
		wantError(t, encoded, err, ProtocolViolation, reason)
	}
}

var datagrams = map[string]Object{
	"00 05 01 02 03 abcd":     {Group: 1, ID: 2, Priority: 3, Size: 2},
	"0f 05 01 020205 ab":      {Group: 1, EndOfGroup: true, DefaultPriority: true, Properties: unhex("0205"), Size: 1},
	"20 05 01 02 03 04":       {Group: 1, ID: 2, Priority: 3, Status: EndOfTrack},
	"21 05 01 02 03 02020500": {Group: 1, ID: 2, Priority: 3, Properties: unhex("0205")},
}

func TestDatagrams(t *testing.T) {
	for encoded, want := range datagrams {
		want.Datagram = true
		b := unhex(encoded)
		var o Object
		if alias, err := d18.ParseDatagram(b, &o); err != nil || alias != 5 || !reflect.DeepEqual(o, want) {
			t.Errorf("%s parses as %+v for alias %d (%v)", encoded, o, alias, err)
		}
		if got := d18.AppendDatagram(nil, 5, &want); !bytes.Equal(got, b[:len(b)-int(want.Size)]) {
			t.Errorf("%s encodes as %x", encoded, got)
		}
	}
	for encoded, reason := range map[string]string{
		"": "length", "10": "type", "22": "type", "0d 05 01 00": "has none",
		"2d 05 01 020205 03": "has properties", "2c 05 01 03 ab": "length",
	} {
		_, err := d18.ParseDatagram(unhex(encoded), &Object{})
		wantError(t, encoded, err, ProtocolViolation, reason)
	}
	if _, err := d18.ParseDatagram(unhex("f0132b3e29 0000"), &Object{}); !errors.Is(err, ErrPadding) {
		t.Errorf("padding: %v", err)
	}
}
