package packet

import (
	"bytes"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
)

var headerSamples = func() map[string]Header {
	d, s := []byte("d"), []byte("s")
	return map[string]Header{
		"c0 00000001 0164 0173 0174 4002 07ff": {Initial, Version1, d, s, []byte("t"), 13, 15},
		"d0 00000001 0164 0173 4002 07ff":      {ZeroRTT, Version1, d, s, nil, 11, 13},
		"e0 00000001 0164 0173 4002 07ff":      {Handshake, Version1, d, s, nil, 11, 13},
		"f0 00000001 0164 0173 74" + tokenHex:  {Retry, Version1, d, s, []byte("t"), 10, 26},
		"d0 6b3343cf 0164 0173 0174 4002 07ff": {Initial, Version2, d, s, []byte("t"), 13, 15},
		"e0 6b3343cf 0164 0173 4002 07ff":      {ZeroRTT, Version2, d, s, nil, 11, 13},
		"f0 6b3343cf 0164 0173 4002 07ff":      {Handshake, Version2, d, s, nil, 11, 13},
		"c0 6b3343cf 0164 0173 74" + tokenHex:  {Retry, Version2, d, s, []byte("t"), 10, 26},
		"80 00000000 0164 0173 00000001":       {VersionNegotiation, 0, d, s, nil, 9, 13},
		"80 0a0a0a0a 0164 0173 ff":             {UnknownVersion, 0x0a0a0a0a, d, s, nil, 9, 10},
		"44 64 07ff":                           {OneRTT, 0, d, nil, nil, 2, 4},
	}
}()

func TestHeaders(t *testing.T) {
	for text, want := range headerSamples {
		var got Header
		wire := unhex(text)
		if err := got.Parse(wire, 1); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s parses as %+v, %v", text, got, err)
		}
		written := AppendShortHeader(nil, want.Dest, true, 7, 1)
		switch want.Type {
		case VersionNegotiation, UnknownVersion:
			continue
		case Retry:
			written = want.Append(nil, 0, 0)
		case Initial, ZeroRTT, Handshake:
			written = want.Append(nil, 7, 1)
			SetLength(written, want.Offset, want.Len)
			if err := got.Parse(append(wire, "coalesced"...), 1); err != nil || got.Len != want.Len {
				t.Errorf("%s, followed by more, has length %d, %v", text, got.Len, err)
			}
		}
		if !bytes.HasPrefix(wire, written) || len(written) < want.Offset {
			t.Errorf("%s is written as %x", text, written)
		}
	}
}

func TestMalformedHeaders(t *testing.T) {
	for name, wire := range map[string]string{
		"empty":                   "",
		"short without fixed bit": "00 64 00",
		"long without fixed bit":  "a0 00000001 00 00 01 00",
		"short without its ID":    "40",
		"ID of 21 bytes":          "e0 00000001 15" + strings.Repeat("00", 21) + "00 01 00",
		"length past the end":     "e0 00000001 00 00 02 00",
		"token past the end":      "c0 00000001 00 00 ffffffffffffffff",
		"Retry without a token":   "f0 00000001 00 00" + tokenHex,
		"part of a version":       "80 00000000 00 00 000001",
	} {
		if err := new(Header).Parse(unhex(wire), 1); !errors.Is(err, ErrHeader) {
			t.Errorf("%s gives %v", name, err)
		}
	}
}

// Unknown versions may have connection IDs of up to 255 bytes.
func TestVersionNegotiationEchoesLongIDs(t *testing.T) {
	var asked, reply Header
	if err := asked.Parse(unhex("80 0a0a0a0a ff"+strings.Repeat("64", 255)+"0173"), 0); err != nil {
		t.Fatal(err)
	}
	versions := []Version{Version2, Version1}
	b := AppendVersionNegotiation(nil, &asked, versions)
	if err := reply.Parse(b, 0); err != nil || reply.Type != VersionNegotiation || !bytes.Equal(reply.Dest, asked.Source) ||
		!bytes.Equal(reply.Source, asked.Dest) || !slices.Equal(ParseVersions(b[reply.Offset:]), versions) {
		t.Errorf("the reply is %+v, %v", reply, err)
	}
}

func FuzzHeader(f *testing.F) {
	for wire := range headerSamples {
		f.Add(unhex(wire))
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		var h, again Header
		if h.Parse(b, 1) != nil {
			return
		}
		if h.Offset <= 0 || h.Offset > h.Len || h.Len > len(b) {
			t.Fatalf("%+v does not fit %d bytes", h, len(b))
		}
		if err := again.Parse(b[:h.Len], 1); err != nil || !reflect.DeepEqual(h, again) {
			t.Fatalf("%+v depends on what follows the packet: %+v, %v", h, again, err)
		}
	})
}
