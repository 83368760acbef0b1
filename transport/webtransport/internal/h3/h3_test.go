package h3

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/plait-quic/plait/packet"
)

// section encodes fields that are written name=value, with bars between.
func section(text string) []byte {
	var pairs []string
	for field := range strings.SplitSeq(text, "|") {
		name, value, _ := strings.Cut(field, "=")
		pairs = append(pairs, name, value)
	}
	return payload(AppendHeaders(nil, pairs...))
}

func payload(frame []byte) []byte { return frame[new(Head).Feed(frame):] }

const (
	get     = ":method=GET|:scheme=https|:authority=a|:path=/"
	session = ":method=CONNECT|:protocol=webtransport-h3|:scheme=https|:authority=a:1|:path=/b?c"
)

var (
	goodRequests = []string{
		get, session, get + "|te=trailers|cookie=a|cookie=b|x=\t\xff", get + "|host=a", ":method=GET|:scheme=https|:path=/|host=a",
		":method=OPTIONS|:scheme=https|:authority=a|:path=*", ":method=CONNECT|:authority=a:1", ":method=GET|:scheme=urn|:path=x",
	}
	malformedRequests = []string{
		":scheme=https|:authority=a|:path=/", ":method=GET|:authority=a|:path=/", ":method=GET|:scheme=https|:path=/",
		":method=GET|:scheme=https|:authority=a", ":method=G T|:scheme=https|:authority=a|:path=/",
		":method=GET|:scheme=https|:authority=a|:path=", ":method=GET|:scheme=https|:authority=a|:path=*",
		":method=GET|:scheme=https|:authority=me@a|:path=/", ":method=GET|:scheme=https|:authority=|:path=/|host=a",
		get + " x", get + "|:path=/", get + "|:status=200", get + "|:new=1", "a=b|" + get, get + "|:protocol=webtransport-h3",
		get + "|host=b", get + "|host=a|host=a", get + "|A=b", get + "|a b=c", get + "|=c", get + "|a=b\r\n", get + "|a=\x00",
		get + "|connection=close", get + "|transfer-encoding=chunked", get + "|te=gzip",
		":method=CONNECT", ":method=CONNECT|:authority=a:1|:path=/", ":method=CONNECT|:protocol=webtransport-h3|:authority=a",
		strings.Replace(session, "https", "http", 1), strings.Replace(session, "webtransport-h3", "", 1),
		session + "|content-length=0", session + "|content-type=a/b", session + "|origin=a|origin=b", session + "|origin=",
	}
)

func TestRequests(t *testing.T) {
	for _, text := range goodRequests {
		if _, err := ParseRequest(section(text)); err != nil {
			t.Errorf("%q: %v", text, err)
		}
	}
	for _, text := range malformedRequests {
		if _, err := ParseRequest(section(text)); err == nil || err.Code != MessageError || !err.Stream {
			t.Errorf("%q: got %v, want H3_MESSAGE_ERROR on the stream", text, err)
		}
	}
}

func TestResponses(t *testing.T) {
	for text, want := range map[string]int{
		":status=200": 200, ":status=103": 103, ":status=404|content-length=3": 404,
		"a=b": 0, ":status=+20": 0, ":status=0200": 0, ":status=101": 0, ":status=600": 0, ":status=204": 0,
		":status=200|content-type=a/b": 0, ":status=200|:path=/": 0, ":status=200|:status=200": 0,
	} {
		if r, err := ParseResponse(section(text)); want == 0 && (err == nil || err.Code != MessageError) || want != 0 && (err != nil || r.Status != want) {
			t.Errorf("%q: %+v, %v", text, r, err)
		}
	}
}

func TestProtocolLists(t *testing.T) {
	for list, want := range map[string][]string{
		`"a", "b";q=1`: {"a", "b"}, `"a"|wt-available-protocols="b\""`: {"a", `b"`},
		`"a", b`: nil, `"a", ("b")`: nil, `"a`: nil, `"a",`: nil, `%"a"`: nil, ``: nil,
	} {
		if r, err := ParseRequest(section(session + "|wt-available-protocols=" + list)); err != nil || !slices.Equal(r.Protocols, want) {
			t.Errorf("%s: %+v, %v", list, r, err)
		}
	}
}

func TestSectionPrefixes(t *testing.T) {
	// The field line is that of RFC 9204, appendix B.1.
	for prefix, valid := range map[string]bool{
		"\x00\x00": true, "\x00\x05": true, "\x00\x7f\x80\x01": true,
		"\x01\x00": false, "\x00\x80": false, "\x00\x7f" + strings.Repeat("\x80", 10): false,
	} {
		f, err := parseFields([]byte(prefix+"\x51\x0b/index.html"), ":path")
		if valid && (err != nil || f.one(":path") != "/index.html") || !valid && (err == nil || err.Code != DecompressionFailed) {
			t.Errorf("%x: %q, %v", prefix, f, err)
		}
	}
}

func FuzzSection(f *testing.F) {
	for _, text := range slices.Concat(goodRequests, malformedRequests, []string{
		session + `|origin=https://a|wt-available-protocols="a";b=:AA==:;c=@1;d=%"%c3%bc";e=-1.5, "f"`, `:status=200|wt-protocol="a"`,
	}) {
		f.Add(section(text))
	}
	f.Fuzz(func(t *testing.T, p []byte) {
		if r, err := ParseResponse(p); err == nil && (r.Status < 100 || r.Status > 599) {
			t.Errorf("status %d", r.Status)
		}
		r, err := ParseRequest(p)
		if err != nil || !r.AsksForSession() || len(p) > 500 { // a larger one may not fit again
			return
		}
		frame, appendErr := AppendRequest(nil, r)
		if again, err := ParseRequest(payload(frame)); appendErr != nil || err != nil || !reflect.DeepEqual(again, r) {
			t.Errorf("%+v comes back as %+v: %v, %v", r, again, appendErr, err)
		}
	})
}

func FuzzStrings(f *testing.F) {
	f.Add(`"a";b=:AA==:;c=@1;d=%"%c3%bc";e=-1.5, "f\\", (g ?1)`)
	f.Add(`"a", "b"`)
	f.Fuzz(func(t *testing.T, list string) {
		members := parseStrings([]string{list})
		if again, err := formatStrings(members...); err != nil || !slices.Equal(parseStrings([]string{again}), members) {
			t.Errorf("%q comes back as %q: %v", members, again, err)
		}
	})
}

// feed gives p to a parser in pieces of a size, and returns its error.
func feed(p []byte, size int, parse func([]byte) (int, *Error)) *Error {
	for len(p) > 0 {
		n, err := parse(p[:min(size, len(p))])
		if err != nil {
			return err
		}
		p = p[n:]
	}
	return nil
}

// A capsuleLog takes capsules as a session does, and writes them down.
type capsuleLog struct{ bytes.Buffer }

func (*capsuleLog) Begin(kind, size uint64) (Mode, *Error) { return CapsuleMode(kind, size) }

func (l *capsuleLog) Body(kind uint64, p []byte) (err *Error) {
	if fmt.Fprintf(l, "%x %x\n", kind, p); kind == CapsuleClose {
		_, _, err = ParseClose(p)
	}
	return err
}

// However a stream is cut, its parsers come to the same result.
func FuzzStreams(f *testing.F) {
	f.Add(append(AppendControl(nil, false)[1:], 0x21, 1, 0, FrameGoAway, 1, 4), uint8(0))
	f.Add(AppendRecord(AppendRecord(nil, CapsuleDatagram, []byte("a")), CapsuleClose, CloseBody(1, "bye")), uint8(2))
	f.Add([]byte{0x44, 0x7f, 0x80, 0x01}, uint8(0))
	f.Add([]byte{0x20, 0x20}, uint8(0))
	f.Fuzz(func(t *testing.T, p []byte, size uint8) {
		result := func(size int) string {
			var (
				client, server = Control{Client: true}, Control{}
				decoder        Decoder
				capsules       Splitter
				log            capsuleLog
			)
			for _, parse := range []func([]byte) (int, *Error){
				client.Feed, server.Feed, decoder.Feed, FeedEncoder, func(p []byte) (int, *Error) { return capsules.Feed(p, &log) },
			} {
				fmt.Fprintln(&log, feed(p, size, parse))
			}
			return fmt.Sprint(log.String(), client.Settings, client.Unprocessed, server.GoingAway, capsules.Between())
		}
		if whole, cut := result(len(p)), result(1+int(size)); whole != cut {
			t.Errorf("whole:\n%s\nin pieces:\n%s", whole, cut)
		}
	})
}

func FuzzDatagramsAndReasons(f *testing.F) {
	f.Add([]byte("\x40\x01payload"))
	f.Add(bytes.Repeat([]byte("é\xff"), 400))
	f.Fuzz(func(t *testing.T, p []byte) {
		var quarter Varint
		n := quarter.Feed(p)
		if stream, rest, err := ParseDatagram(p); err == nil && (stream != 4*quarter.Value || stream > packet.MaxVarint || len(rest) != len(p)-n) {
			t.Errorf("stream %d and %d bytes", stream, len(rest))
		}
		body := CloseBody(7, string(p))
		_, sizeErr := CapsuleMode(CapsuleClose, uint64(len(body)))
		if code, reason, err := ParseClose(body); sizeErr != nil || err != nil || code != 7 || utf8.Valid(p) && !bytes.HasPrefix(p, []byte(reason)) {
			t.Errorf("%d, %q: %v, %v", code, reason, sizeErr, err)
		}
	})
}
