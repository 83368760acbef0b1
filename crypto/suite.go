package crypto

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/tls"
	"encoding/binary"
	"hash"

	"golang.org/x/crypto/chacha20"
	"golang.org/x/crypto/chacha20poly1305"

	"github.com/plait-quic/plait/packet"
)

// A suite is what a TLS cipher suite means to QUIC.
type suite struct {
	hash      func() hash.Hash
	keyLen    int
	newAEAD   func(key []byte) cipher.AEAD
	newMasker func(key []byte) masker
	// The most packets to seal with one key, and to fail to open on one connection.
	// https://www.rfc-editor.org/rfc/rfc9001#section-6.6
	sealLimit, forgeryLimit uint64
}

var suites = map[uint16]*suite{
	tls.TLS_AES_128_GCM_SHA256:       {sha256.New, 16, newGCM, newAESMasker, 1 << 23, 1 << 52},
	tls.TLS_AES_256_GCM_SHA384:       {sha512.New384, 32, newGCM, newAESMasker, 1 << 23, 1 << 52},
	tls.TLS_CHACHA20_POLY1305_SHA256: {sha256.New, 32, newChaChaPoly, newChaChaMasker, 1 << 62, 1 << 36},
}

// expand is TLS's HKDF-Expand-Label with an empty context.
// https://www.rfc-editor.org/rfc/rfc8446#section-7.1
func (s *suite) expand(secret []byte, label string, size int) []byte {
	const prefix = "tls13 "
	info := []byte{0, byte(size), byte(len(prefix) + len(label))}
	return must(hkdf.Expand(s.hash, secret, string(info)+prefix+label+"\x00", size))
}

// labelPrefix starts the labels of v's keys.
// https://www.rfc-editor.org/rfc/rfc9369#section-3.3.2
func labelPrefix(v packet.Version) string {
	if v == packet.Version2 {
		return "quicv2 "
	}
	return "quic "
}

func newGCM(key []byte) cipher.AEAD { return must(cipher.NewGCM(must(aes.NewCipher(key)))) }

func newChaChaPoly(key []byte) cipher.AEAD { return must(chacha20poly1305.New(key)) }

// A masker turns a sample of ciphertext into the mask for a header. For AES
// that is one block encryption, hence the method's name.
// https://www.rfc-editor.org/rfc/rfc9001#section-5.4.3
type masker interface{ Encrypt(mask, sample []byte) }

func newAESMasker(key []byte) masker { return must(aes.NewCipher(key)) }

type chachaMasker []byte

func newChaChaMasker(key []byte) masker { return chachaMasker(key) }

func (key chachaMasker) Encrypt(mask, sample []byte) {
	c, err := chacha20.NewUnauthenticatedCipher(key, sample[4:])
	if err != nil {
		panic(err)
	}
	c.SetCounter(binary.LittleEndian.Uint32(sample))
	clear(mask)
	c.XORKeyStream(mask, mask)
}

// must is for constructors that fail only on a wrong key size.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
