package crypto

import (
	"bytes"
	"crypto/tls"
	"encoding/hex"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/plait-quic/plait/packet"
)

// vectors are the values of an RFC's appendix A, by name.
type vectors map[string][]byte

var sampleDest = unhex("8394c8f03e515708")

func unhex(s string) []byte { return must(hex.DecodeString(s)) }

// https://www.rfc-editor.org/rfc/rfc9001#appendix-A
// https://www.rfc-editor.org/rfc/rfc9369#appendix-A
func eachVersion(t *testing.T, test func(*testing.T, packet.Version, vectors)) {
	for rfc, version := range map[string]packet.Version{"rfc9001": packet.Version1, "rfc9369": packet.Version2} {
		v := vectors{}
		for entry := range strings.SplitSeq(strings.TrimSpace(string(must(os.ReadFile("testdata/"+rfc+".txt")))), "\n\n") {
			words := strings.Fields(entry)
			v[words[0]] = unhex(strings.Join(words[1:], ""))
		}
		t.Run(rfc, func(t *testing.T) { test(t, version, v) })
	}
}

func wantBytes(t *testing.T, what string, got, want []byte) {
	t.Helper()
	if len(want) == 0 || !bytes.Equal(got, want) {
		t.Errorf("%s is\n%x, want\n%x", what, got, want)
	}
}

func TestVectorKeys(t *testing.T) {
	eachVersion(t, func(t *testing.T, version packet.Version, v vectors) {
		client, server := InitialKeys(version, sampleDest)
		for name, key := range map[string]*Key{"client": client, "server": server} {
			wantBytes(t, name+" secret", key.secret, v[name+"_secret"])
			wantBytes(t, name+" IV", key.iv[:], v[name+"_iv"])
		}
	})
}

// checkSample seals a header and its payload, and opens the expected packet.
func checkSample(t *testing.T, key *Key, header, payload, sealed []byte, number uint64) {
	t.Helper()
	var h packet.Header
	if err := h.Parse(sealed, 0); err != nil || h.Len != len(sealed) {
		t.Fatalf("the packet parses as %+v, %v", h, err)
	}
	wantBytes(t, "sealed packet", key.Seal(slices.Grow(slices.Concat(header, payload), Overhead), h.Offset, 0, number), sealed)
	opened, got, err := key.Open(sealed, h.Offset, 0, number-1)
	if err != nil || got != number {
		t.Fatalf("opened packet %d, %v; want %d", got, err, number)
	}
	wantBytes(t, "opened header", sealed[:len(header)], header)
	wantBytes(t, "opened payload", opened, payload)
}

func TestVectorClientInitial(t *testing.T) {
	eachVersion(t, func(t *testing.T, version packet.Version, v vectors) {
		key, _ := InitialKeys(version, sampleDest)
		payload := make([]byte, 1162)
		copy(payload, v["client_payload"])
		h := packet.Header{Type: packet.Initial, Version: version, Dest: sampleDest}
		header := h.Append(nil, 2, 4)
		packet.SetLength(header, len(header)-4, 1200)
		wantBytes(t, "header", header, v["client_header"])
		checkSample(t, key, header, payload, v["client_packet"], 2)
	})
}

func TestVectorServerInitial(t *testing.T) {
	eachVersion(t, func(t *testing.T, version packet.Version, v vectors) {
		_, key := InitialKeys(version, sampleDest)
		checkSample(t, key, v["server_header"], v["server_payload"], v["server_packet"], 1)
	})
}

func TestVectorRetry(t *testing.T) {
	eachVersion(t, func(t *testing.T, version packet.Version, v vectors) {
		retry := v["retry"]
		var h packet.Header
		if err := h.Parse(retry, 0); err != nil || h.Type != packet.Retry || string(h.Token) != "token" {
			t.Fatalf("the packet parses as %+v, %v", h, err)
		}
		wantBytes(t, "Retry", SealRetry(bytes.Clone(retry[:h.Offset]), version, sampleDest), retry)
		if !VerifyRetry(retry, version, sampleDest) || VerifyRetry(retry, version, sampleDest[1:]) {
			t.Error("the tag must verify with the original connection ID alone")
		}
		for i := range retry {
			damaged := bytes.Clone(retry)
			if damaged[i] ^= 1; VerifyRetry(damaged, version, sampleDest) || VerifyRetry(retry[:i], version, sampleDest) {
				t.Errorf("verified in spite of damage at byte %d", i)
			}
		}
	})
}

func TestVectorChaCha20(t *testing.T) {
	eachVersion(t, func(t *testing.T, version packet.Version, v vectors) {
		const number = 654360564
		key := must(NewKey(version, tls.TLS_CHACHA20_POLY1305_SHA256, v["chacha_secret"]))
		checkSample(t, key, packet.AppendShortHeader(nil, nil, false, number, 3), []byte{1}, v["chacha_packet"], number)
		wantBytes(t, "next secret", key.next().secret, v["chacha_next_secret"])
	})
}

// https://datatracker.ietf.org/doc/html/draft-ietf-quic-multipath-21#section-2.4
func TestVectorMultipathNonce(t *testing.T) {
	key := Key{iv: [ivLen]byte(unhex("6b26114b9cba2b63a9e8dd4f"))}
	wantBytes(t, "nonce", key.nonceOf(3, 54321), unhex("6b2611489cba2b63a9e8097e"))
}
