package packet

import (
	"bytes"
	"errors"
	"reflect"
	"strings"
	"testing"
)

const tokenHex = "01000000000000000000000000000000"

// Packets names those that may carry a frame, as RFC 9000's table 3 does, and
// traits has N for one that elicits no acknowledgment and P for a probing one.
var frameSamples = []struct {
	wire            string
	frame           Frame
	packets, traits string
}{
	{"000000", &Padding{3}, "IH01", "NP"},
	{"01", &Ping{}, "IH01", ""},
	{"02 0a 05 01 02 01 03", &Ack{Delay: 5, Ranges: []Range{{8, 10}, {2, 5}}}, "IH1", "N"},
	{"03 00 00 00 00 01 02 03", &Ack{Ranges: []Range{{0, 0}}, HasECN: true, ECN: ECNCounts{1, 2, 3}}, "IH1", "N"},
	{"04 01 02 03", &ResetStream{ID: 1, Code: 2, FinalSize: 3}, "01", ""},
	{"05 01 02", &StopSending{ID: 1, Code: 2}, "01", ""},
	{"06 01 02 6869", &Crypto{Offset: 1, Data: []byte("hi")}, "IH1", ""},
	{"07 02 6869", &NewToken{[]byte("hi")}, "1", ""},
	{"08 01 6869", &Stream{ID: 1, Data: []byte("hi"), Last: true}, "01", ""},
	{"0b 01 00", &Stream{ID: 1, Data: []byte{}, Fin: true}, "01", ""},
	{"0e 01 03 02 6869", &Stream{ID: 1, Offset: 3, Data: []byte("hi")}, "01", ""},
	{"10 01", &MaxData{1}, "01", ""},
	{"11 01 02", &MaxStreamData{ID: 1, Max: 2}, "01", ""},
	{"12 01", &MaxStreams{Max: 1}, "01", ""},
	{"13 d000000000000000", &MaxStreams{Uni: true, Max: 1 << 60}, "01", ""},
	{"14 01", &DataBlocked{1}, "01", ""},
	{"15 01 02", &StreamDataBlocked{ID: 1, Max: 2}, "01", ""},
	{"16 01", &StreamsBlocked{Max: 1}, "01", ""},
	{"17 01", &StreamsBlocked{Uni: true, Max: 1}, "01", ""},
	{"18 02 01 02 6869" + tokenHex, &NewConnectionID{Sequence: 2, RetirePriorTo: 1, ID: NewConnID([]byte("hi")), Token: ResetToken{1}}, "01", "P"},
	{"19 01", &RetireConnectionID{Sequence: 1}, "1", ""},
	{"1a 0102000000000000", &PathChallenge{[8]byte{1, 2}}, "01", "P"},
	{"1b 0102000000000000", &PathResponse{[8]byte{1, 2}}, "1", "P"},
	{"1c 0a 06 02 6869", &ConnectionClose{Code: 10, Frame: TypeCrypto, Reason: []byte("hi")}, "IH01", "N"},
	{"1d 0a 02 6869", &ConnectionClose{Application: true, Code: 10, Reason: []byte("hi")}, "01", "N"},
	{"1e", &HandshakeDone{}, "1", ""},
	{"1f", &ImmediateAck{}, "1", ""},
	{"24 01 02 04 03", &ResetStream{ID: 1, Code: 2, FinalSize: 4, ReliableSize: 3}, "01", ""},
	{"30 6869", &Datagram{Data: []byte("hi"), Last: true}, "01", ""},
	{"31 02 6869", &Datagram{Data: []byte("hi")}, "01", ""},
	{"40af 01 02 03 04", &AckFrequency{Sequence: 1, Threshold: 2, MaxDelay: 3, Reordering: 4}, "1", ""},
	{"3e 07 01 00 00 01", &Ack{Multipath: true, Path: 7, Ranges: []Range{{0, 1}}}, "1", "N"},
	{"3f 07 01 00 00 00 01 00 00", &Ack{Multipath: true, Path: 7, Ranges: []Range{{1, 1}}, HasECN: true, ECN: ECNCounts{ECT0: 1}}, "1", "N"},
	{"7e75 07 3e", &PathAbandon{Path: 7, Code: ApplicationAbandonPath}, "1", ""},
	{"7e76 07 01", &PathStatus{Path: 7, Sequence: 1, Backup: true}, "1", ""},
	{"7e77 07 01", &PathStatus{Path: 7, Sequence: 1}, "1", ""},
	{"7e78 07 01 00 01 68" + tokenHex, &NewConnectionID{Multipath: true, Path: 7, Sequence: 1, ID: NewConnID([]byte("h")), Token: ResetToken{1}}, "1", "P"},
	{"7e79 07 01", &RetireConnectionID{Multipath: true, Path: 7, Sequence: 1}, "1", ""},
	{"7e7a 07", &MaxPathID{7}, "1", ""},
	{"7e7b 07", &PathsBlocked{7}, "1", ""},
	{"7e7c 07 01", &PathCIDsBlocked{Path: 7, NextSequence: 1}, "1", ""},
}

func TestFrames(t *testing.T) {
	var parser Parser
	for _, s := range frameSamples {
		wire := unhex(s.wire)
		if got := s.frame.Append(nil); !bytes.Equal(got, wire) {
			t.Errorf("%#v is written as %x, want %s", s.frame, got, s.wire)
		}
		frame, kind, rest, err := parser.Parse(wire)
		if err != nil || len(rest) > 0 || !reflect.DeepEqual(frame, s.frame) {
			t.Errorf("%s parses as %#v, then %x, %v", s.wire, frame, rest, err)
		}
		for p, letter := range map[Type]string{Initial: "I", Handshake: "H", ZeroRTT: "0", OneRTT: "1"} {
			if kind.AllowedIn(p) != strings.Contains(s.packets, letter) {
				t.Errorf("%s: AllowedIn(%s) = %v", s.wire, letter, kind.AllowedIn(p))
			}
		}
		if kind.AckEliciting() == strings.Contains(s.traits, "N") || kind.Probing() != strings.Contains(s.traits, "P") {
			t.Errorf("%s: AckEliciting = %v, Probing = %v", s.wire, kind.AckEliciting(), kind.Probing())
		}
		if n := testing.AllocsPerRun(3, func() { _, _, _, _ = parser.Parse(wire) }); n > 0 {
			t.Errorf("%s: parsing allocates", s.wire)
		}
	}
}

func codeOf(err error) ErrorCode {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code
	}
	return NoError
}

func TestTruncatedFrames(t *testing.T) {
	for _, s := range frameSamples {
		wire := unhex(s.wire)
		if first := FrameType(wire[0]); first == TypePadding || first == TypeStream || first == TypeDatagram {
			continue // they have no length
		}
		for n := range wire {
			if _, _, _, err := new(Parser).Parse(wire[:n]); codeOf(err) != FrameEncodingError {
				t.Errorf("%x gives %v", wire[:n], err)
			}
		}
	}
}

func TestMalformedFrames(t *testing.T) {
	for name, wire := range map[string]string{
		"unknown type":               "21",
		"first ACK range below zero": "02 01 00 00 02",
		"ACK gap below zero":         "02 01 00 01 00 00 00",
		"later ACK range below zero": "02 02 00 01 00 00 01",
		"ACK ranges without end":     "02 05 00 ffffffffffffffff 00",
		"CRYPTO past 2^62":           "06 ffffffffffffffff 01 00",
		"STREAM past 2^62":           "0c 00 ffffffffffffffff 00",
		"empty token":                "07 00",
		"MAX_STREAMS past 2^60":      "12 d000000000000001",
		"STREAMS_BLOCKED past 2^60":  "17 d000000000000001",
		"empty connection ID":        "18 01 00 00" + tokenHex,
		"connection ID of 21 bytes":  "18 01 00 15" + strings.Repeat("00", 21) + tokenHex,
		"ID that retires itself":     "18 01 02 01 00" + tokenHex,
		"reliable past final size":   "24 00 00 01 02",
	} {
		if _, _, _, err := new(Parser).Parse(unhex(wire)); codeOf(err) != FrameEncodingError {
			t.Errorf("%s gives %v", name, err)
		}
	}
	if _, _, _, err := new(Parser).Parse(unhex("4001")); codeOf(err) != ProtocolViolation {
		t.Errorf("an overlong type gives %v", err)
	}
}

func FuzzFrames(f *testing.F) {
	for _, s := range frameSamples {
		f.Add(unhex(s.wire))
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		var reused Parser
		for len(b) > 0 {
			frame, _, rest, err := reused.Parse(b)
			if err != nil {
				if code := codeOf(err); code != FrameEncodingError && code != ProtocolViolation {
					t.Fatalf("%x gives %v", b, err)
				}
				return
			}
			wire := frame.Append(nil)
			again, _, left, err := new(Parser).Parse(wire)
			if err != nil || len(left) > 0 || len(wire) > len(b)-len(rest) || !reflect.DeepEqual(frame, again) {
				t.Fatalf("%x parses as %#v, which comes back from %x as %#v, %v", b, frame, wire, again, err)
			}
			b = rest
		}
	})
}
