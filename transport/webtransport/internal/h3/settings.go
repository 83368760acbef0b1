package h3

import "github.com/plait-quic/plait/packet"

const (
	settingMaxFieldSection = 0x06
	settingConnect         = 0x08
	settingDatagrams       = 0x33
	settingReserved        = 0x1f*0x2a + 0x21
	// Each generation of the WebTransport drafts has a setting of its own.
	settingWebTransport = 0x2c7cf000
	settingDraft13      = 0x14e9cd29
	settingDraft02      = 0x2b603742

	maxSettingsSize = 4 << 10
)

// Settings are what a peer has said that it supports.
type Settings struct {
	Connect, Datagrams bool
	// WebTransport is that of the current draft, and Legacy that of an earlier one.
	WebTransport, Legacy bool
}

// AppendControl appends the beginning of a control stream. It offers no dynamic
// table and no flow control of sessions, which allows one session at a time.
// https://datatracker.ietf.org/doc/html/draft-ietf-webtrans-http3#name-negotiating-the-use-of-flow
func AppendControl(b []byte, client bool) []byte {
	body := AppendHead(nil, settingMaxFieldSection, MaxFieldSection)
	for _, id := range []uint64{settingDatagrams, settingWebTransport, settingDraft02, settingReserved} {
		body = AppendHead(body, id, 1)
	}
	if !client {
		body = AppendHead(AppendHead(body, settingConnect, 1), settingDraft13, 1)
	}
	return AppendRecord(append(b, StreamControl), FrameSettings, body)
}

// https://www.rfc-editor.org/rfc/rfc9114#section-7.2.4
func parseSettings(p []byte) (*Settings, *Error) {
	s, seen := new(Settings), map[uint64]bool{}
	for len(p) > 0 {
		id, n := packet.ReadVarint(p)
		value, m := packet.ReadVarint(p[n:])
		if p = p[n+m:]; n == 0 || m == 0 {
			return nil, FrameError.Because("SETTINGS is cut short")
		}
		if seen[id] {
			return nil, SettingsError.Because("a setting is repeated")
		}
		seen[id] = true
		var flag *bool
		switch id {
		case 0x00, 0x02, 0x03, 0x04, 0x05:
			return nil, SettingsError.Because("a setting is HTTP/2's")
		case settingConnect:
			flag = &s.Connect
		case settingDatagrams:
			flag = &s.Datagrams
		case settingWebTransport:
			flag = &s.WebTransport
		case settingDraft02, settingDraft13:
			s.Legacy = s.Legacy || value > 0
		}
		if flag != nil {
			if *flag = value == 1; value > 1 {
				return nil, SettingsError.Because("a setting is neither 0 nor 1")
			}
		}
	}
	return s, nil
}
