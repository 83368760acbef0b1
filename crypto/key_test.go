package crypto

import (
	"bytes"
	"crypto/tls"
	"errors"
	"testing"

	"github.com/plait-quic/plait/packet"
)

func testKey(id uint16, seed byte) *Key {
	return must(NewKey(packet.Version1, id, bytes.Repeat([]byte{seed}, suites[id].hash().Size())))
}

// shortPacket returns an unprotected packet whose number starts at offset 1.
func shortPacket(keyPhase bool, number uint64) []byte {
	return append(packet.AppendShortHeader(make([]byte, 0, 64), nil, keyPhase, number, 2), "frames"...)
}

func TestEveryBitIsProtected(t *testing.T) {
	for id := range suites {
		key := testKey(id, 1)
		sealed := key.Seal(shortPacket(false, 7), 1, 3, 7)
		refuses := func(what string, p []byte, path uint32) {
			if _, _, err := key.Open(p, 1, path, 0); !errors.Is(err, ErrOpen) {
				t.Errorf("%s: opening %s gives %v", tls.CipherSuiteName(id), what, err)
			}
		}
		refuses("on another path", bytes.Clone(sealed), 2)
		for bit := range 8 * len(sealed) {
			damaged := bytes.Clone(sealed)
			damaged[bit/8] ^= 1 << (bit % 8)
			refuses("a damaged packet", damaged, 3)
			refuses("a truncated packet", bytes.Clone(sealed[:bit/8]), 3)
		}
		if payload, number, err := key.Open(sealed, 1, 3, 0); string(payload) != "frames" || number != 7 {
			t.Errorf("%s: opened %q, %d, %v", tls.CipherSuiteName(id), payload, number, err)
		}
	}
}

func TestUnknownSuite(t *testing.T) {
	if _, err := NewKey(packet.Version1, tls.TLS_RSA_WITH_AES_128_CBC_SHA, nil); err == nil {
		t.Error("a TLS 1.2 suite makes a key")
	}
}

func TestProtectionAllocatesNothing(t *testing.T) {
	for id := range suites {
		key, p := testKey(id, 1), shortPacket(false, 0)
		if n := testing.AllocsPerRun(10, func() { _, _, _ = key.Open(key.Seal(p, 1, 0, 0), 1, 0, 0) }); n > 0 {
			t.Errorf("%s allocates %v times a packet", tls.CipherSuiteName(id), n)
		}
	}
}

// A stateless reset is recognized by its last bytes, after it has failed to open.
func FuzzOpenKeepsTag(f *testing.F) {
	f.Add(make([]byte, 21), uint8(0))
	f.Add(make([]byte, 40), uint8(8))
	f.Fuzz(func(t *testing.T, data []byte, destLen uint8) {
		for id := range suites {
			p, tag := bytes.Clone(data), max(len(data)-Overhead, 0)
			if _, _, err := testKey(id, 1).Open(p, 1+int(destLen), 0, 0); err == nil || !bytes.Equal(p[tag:], data[tag:]) {
				t.Fatalf("%x became %x, %v", data, p, err)
			}
		}
	})
}
