package packet

import (
	"net/netip"
	"reflect"
	"strings"
	"testing"
)

// Each wire is what one change to the defaults is sent as.
var paramSamples = map[string]func(*Params){
	"":                       func(*Params) {},
	"00 01 61":               func(p *Params) { p.OriginalDestID = new(NewConnID([]byte("a"))) },
	"01 01 09":               func(p *Params) { p.MaxIdleTimeout = 9 },
	"02 10" + tokenHex:       func(p *Params) { p.ResetToken = &ResetToken{1} },
	"03 02 44b0":             func(p *Params) { p.MaxUDPPayloadSize = 1200 },
	"04 01 09":               func(p *Params) { p.MaxData = 9 },
	"05 01 09":               func(p *Params) { p.MaxStreamDataBidiLocal = 9 },
	"06 01 09":               func(p *Params) { p.MaxStreamDataBidiRemote = 9 },
	"07 01 09":               func(p *Params) { p.MaxStreamDataUni = 9 },
	"08 01 09":               func(p *Params) { p.MaxStreamsBidi = 9 },
	"09 01 09":               func(p *Params) { p.MaxStreamsUni = 9 },
	"0a 01 14":               func(p *Params) { p.AckDelayExponent = 20 },
	"0b 01 00":               func(p *Params) { p.MaxAckDelay = 0 },
	"0c 00":                  func(p *Params) { p.DisableActiveMigration = true },
	"0e 01 09":               func(p *Params) { p.ActiveConnIDLimit = 9 },
	"0f 00":                  func(p *Params) { p.InitialSourceID = &ConnID{} },
	"10 01 61":               func(p *Params) { p.RetrySourceID = new(NewConnID([]byte("a"))) },
	"11 08 000000016b3343cf": func(p *Params) { p.Versions = []Version{Version1, Version2} },
	"1d 00":                  func(p *Params) { p.ResetStreamAt = true },
	"20 01 09":               func(p *Params) { p.MaxDatagramFrameSize = 9 },
	"3e 01 00":               func(p *Params) { p.MaxPathID = new(uint64(0)) },
	"c0000000ff04de1b 01 09": func(p *Params) { p.MinAckDelay = new(uint64(9)) },
	"0d 2a c000020101bb" + strings.Repeat("00", 18) + "0161" + tokenHex: func(p *Params) {
		p.PreferredAddress = &PreferredAddress{IPv4: netip.MustParseAddrPort("192.0.2.1:443"), ID: NewConnID([]byte("a")), Token: ResetToken{1}}
	},
}

func TestParams(t *testing.T) {
	const unknown = "1b 02 ffff"
	for wire, change := range paramSamples {
		want := DefaultParams()
		change(&want)
		if got := want.Append(nil); string(got) != string(unhex(wire)) {
			t.Errorf("%s is written as %x", wire, got)
		}
		if got, err := ParseParams(unhex(unknown+wire), true); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s parses as %+v, %v", wire, got, err)
		}
		serversOnly := want.OriginalDestID != nil || want.RetrySourceID != nil || want.ResetToken != nil || want.PreferredAddress != nil
		if _, err := ParseParams(unhex(wire), false); (codeOf(err) == TransportParameterError) != serversOnly {
			t.Errorf("%s from a client gives %v", wire, err)
		}
	}
}

func TestMalformedParams(t *testing.T) {
	for name, wire := range map[string]string{
		"repeated":                     "01 01 00 01 01 00",
		"truncated":                    "01 02 00",
		"without a length":             "0c",
		"empty integer":                "01 00",
		"bytes after an integer":       "01 02 00 00",
		"short reset token":            "02 01 00",
		"payload size of 1199":         "03 02 44af",
		"streams past 2^60":            "08 08 d000000000000001",
		"exponent of 21":               "0a 01 15",
		"ACK delay of 2^14":            "0b 04 80004000",
		"flag with a value":            "0c 01 00",
		"reset_stream_at with a value": "1d 01 00",
		"preferred address without ID": "0d 29" + strings.Repeat("00", 25) + tokenHex,
		"one connection ID":            "0e 01 01",
		"ID of 21 bytes":               "0f 15" + strings.Repeat("00", 21),
		"version zero":                 "11 04 00000000",
		"part of a version":            "11 05 0000000100",
		"path ID of 2^32":              "3e 08 c000000100000000",
		"least ACK delay above most":   "c0000000ff04de1b 04 800061a9",
	} {
		if _, err := ParseParams(unhex(wire), true); codeOf(err) != TransportParameterError {
			t.Errorf("%s gives %v", name, err)
		}
	}
}

func FuzzParams(f *testing.F) {
	for wire := range paramSamples {
		f.Add(unhex(wire), true)
	}
	f.Fuzz(func(t *testing.T, b []byte, fromServer bool) {
		p, err := ParseParams(b, fromServer)
		if err != nil {
			if codeOf(err) != TransportParameterError {
				t.Fatal(err)
			}
			return
		}
		if again, err := ParseParams(p.Append(nil), fromServer); err != nil || !reflect.DeepEqual(p, again) {
			t.Fatalf("%+v comes back as %+v, %v", p, again, err)
		}
	})
}
