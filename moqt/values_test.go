package moqt_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/plait-quic/plait/moqt"
)

func ExampleMetadata() {
	object := moqt.Object{
		Properties: moqt.Metadata(nil).Add("frame_type", "P").Add("depends_on", "4").Properties(),
	}
	value, ok := object.Properties.Metadata().Lookup("depends_on")
	fmt.Printf("%s %v\n", value, ok)
	// Output: 4 true
}

func TestMetadataLayout(t *testing.T) {
	got := moqt.Metadata(nil).Add("k", "vv").Add("e", "").Properties()
	if want := []byte("\xb8\x01\x08\x01k\x02vv\x01e\x00"); !bytes.Equal(got, want) {
		t.Errorf("got %x, want %x", got, want)
	}
	if _, ok := got.Metadata().Lookup("e"); !ok {
		t.Error("a key with an empty value is not found")
	}
	if _, ok := got.Metadata()[:4].Lookup("k"); ok {
		t.Error("a truncated pair is found")
	}
}

func TestMetadataLookupDoesNotAllocate(t *testing.T) {
	p := moqt.Metadata(nil).Add("frame_type", "IDR").Add("object_id", "12").Properties().WithUint(2, 7)
	if n := testing.AllocsPerRun(10, func() {
		if v, _ := p.Metadata().Lookup("object_id"); string(v) != "12" {
			t.Fatalf("got %q", v)
		}
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestPropertiesStayInOrder(t *testing.T) {
	immutable := moqt.Properties(nil).WithUint(0x30, 1)
	p := moqt.Properties(nil).WithUint(6, 1).WithBytes(0xb, immutable).WithUint(2, 3).WithUint(6, 9)
	if want := []byte{2, 3, 4, 9, 5, 2, 0x30, 1}; !bytes.Equal(p, want) {
		t.Errorf("got %x, want %x", p, want)
	}
	if v, ok := p.Uint(0x30); !ok || v != 1 {
		t.Error("an immutable property is not found")
	}
}

// FuzzProperties holds the fast paths of metadata to the plain reading.
func FuzzProperties(f *testing.F) {
	long := strings.Repeat("x", 128)
	for _, m := range []moqt.Metadata{moqt.Metadata(nil).Add("a", "b"), moqt.Metadata(nil).Add(long, long).Add(long[1:], "")} {
		f.Add([]byte(m.Properties()))
		f.Add([]byte(m[:len(m)-2].Properties()))
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		p := moqt.Properties(b)
		if plain, _ := p.Bytes(0x3801); !bytes.Equal(p.Metadata(), plain) {
			t.Fatalf("the metadata is %x, want %x", p.Metadata(), plain)
		}
		d := moqt.NewDecoder(p.Metadata())
		for key, value := range p.Metadata().All() {
			if !bytes.Equal(key, d.Bytes()) || !bytes.Equal(value, d.Bytes()) || d.Err() != nil {
				t.Fatalf("%q=%q is not the next pair", key, value)
			}
		}
		if _, _ = d.Bytes(), d.Bytes(); d.Err() == nil {
			t.Fatal("a pair is left out")
		}
		if v, ok := p.WithUint(0, 5).Uint(0); !ok || v != 5 {
			t.Fatal("an added property is not found")
		}
	})
}

func TestDecoder(t *testing.T) {
	body := append(moqt.AppendString(moqt.AppendVarint(nil, 300), "key"), 7)
	for n, ok := range map[int]bool{len(body) - 1: false, len(body): true, len(body) + 1: false} {
		d := moqt.NewDecoder(append(body, 0)[:n])
		v, s, c := d.Varint(), d.Bytes(), d.Uint8()
		if err := d.Finish(); ok != (err == nil) || v != 300 || string(s) != "key" || ok && c != 7 {
			t.Errorf("%d bytes: %d %q %d, %v", n, v, s, c, err)
		}
	}
}

func TestNames(t *testing.T) {
	for _, bad := range []string{"", "a//b", "a/", strings.Repeat("a/", 32) + "a", strings.Repeat("a", 4097)} {
		if _, err := moqt.ParseNamespace(bad); err == nil {
			t.Errorf("namespace %.20q is accepted", bad)
		}
	}
	a, b := moqt.FullName{Namespace: moqt.Namespace{"a", "b"}, Name: "c"}, moqt.FullName{Namespace: moqt.Namespace{"a"}, Name: "b/c"}
	if a.Key() == b.Key() {
		t.Error("two names share a key")
	}
	if !a.Namespace.HasPrefix(b.Namespace) || b.Namespace.HasPrefix(a.Namespace) || (moqt.Namespace{"ab"}).HasPrefix(b.Namespace) {
		t.Error("prefixes do not match by whole fields")
	}
}

func TestErrorsNameTheCodeAndQuoteThePeer(t *testing.T) {
	for want, err := range map[string]error{
		`the peer closed the session: UNAUTHORIZED "a\n\x1b"`: &moqt.SessionError{Code: moqt.SessionUnauthorized, Reason: "a\n\x1b", Remote: true},
		`request refused: DOES_NOT_EXIST`:                     &moqt.RequestError{Code: moqt.CodeDoesNotExist},
		`subscription ended: TOO_FAR_BEHIND`:                  &moqt.DoneError{Status: moqt.DoneTooFarBehind},
		`reset by the peer: code 0x9d`:                        &moqt.ResetError{Code: 0x9d},
	} {
		if got := err.Error(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestParseURL(t *testing.T) {
	for s, want := range map[string]moqt.URL{
		"moqt://relay.example":              {Host: "relay.example", Port: 443},
		"MOQT://[::1]:4443/a%20b?jwt=x#f:y": {Host: "::1", Port: 4443, Path: "/a%20b?jwt=x"},
	} {
		got, err := moqt.ParseURL(s)
		if again, _ := moqt.ParseURL(got.String()); err != nil || got != want || again != want {
			t.Errorf("%s: got %+v (%v), then %+v", s, got, err, again)
		}
	}
	for _, bad := range []string{"127.0.0.1:4443", "relay:4443", "http://h", "moqt://:1", "moqt://h:0", "moqt://h:65536", "moqt://h:x", "moqt://u@h"} {
		if _, err := moqt.ParseURL(bad + "/?secret"); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: %v", bad, err)
		}
	}
}
