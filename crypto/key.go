package crypto

import (
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/plait-quic/plait/packet"
)

const (
	// Overhead is the size of the tag that sealing adds to a packet.
	Overhead = 16
	// MinSealed is the least that a packet's number and payload must add up to,
	// for header protection to find its sample.
	// https://www.rfc-editor.org/rfc/rfc9001#section-5.4.2
	MinSealed = 4

	sampleLen = 16
	ivLen     = 12
)

// ErrOpen reports a packet that is forged, damaged or sealed with another key.
var ErrOpen = errors.New("packet fails authentication")

// A Key protects the packets of one direction at one encryption level, in one
// key phase.
type Key struct {
	suite   *suite
	version packet.Version
	secret  []byte
	aead    cipher.AEAD
	masker  masker
	iv      [ivLen]byte

	// Arguments of interface methods would escape from the stack.
	nonce [ivLen]byte
	mask  [sampleLen]byte
}

// NewKey derives a key from a TLS traffic secret, which it keeps.
// https://www.rfc-editor.org/rfc/rfc9001#section-5.1
func NewKey(version packet.Version, cipherSuite uint16, secret []byte) (*Key, error) {
	s := suites[cipherSuite]
	if s == nil {
		return nil, fmt.Errorf("cipher suite %s does not work with QUIC", tls.CipherSuiteName(cipherSuite))
	}
	return s.newKey(version, secret, s.newMasker(s.expand(secret, labelPrefix(version)+"hp", s.keyLen))), nil
}

func (s *suite) newKey(version packet.Version, secret []byte, m masker) *Key {
	prefix := labelPrefix(version)
	return &Key{
		suite: s, version: version, secret: secret, masker: m,
		aead: s.newAEAD(s.expand(secret, prefix+"key", s.keyLen)),
		iv:   [ivLen]byte(s.expand(secret, prefix+"iv", ivLen)),
	}
}

// InitialKeys derives the keys of Initial packets from the connection ID that
// the client sent them to.
// https://www.rfc-editor.org/rfc/rfc9001#section-5.2
func InitialKeys(version packet.Version, dest []byte) (client, server *Key) {
	salt := "\x38\x76\x2c\xf7\xf5\x59\x34\xb3\x4d\x17\x9a\xe6\xa4\xc8\x0c\xad\xcc\xbb\x7f\x0a"
	if version == packet.Version2 {
		salt = "\x0d\xed\xe3\xde\xf7\x00\xa6\xdb\x81\x93\x81\xbe\x6e\x26\x9d\xcb\xf9\xbd\x2e\xd9"
	}
	const id = tls.TLS_AES_128_GCM_SHA256
	secret := must(hkdf.Extract(sha256.New, dest, []byte(salt)))
	return must(NewKey(version, id, suites[id].expand(secret, "client in", sha256.Size))),
		must(NewKey(version, id, suites[id].expand(secret, "server in", sha256.Size)))
}

// next derives the key of the following phase, which protects headers alike.
// https://www.rfc-editor.org/rfc/rfc9001#section-6.1
func (k *Key) next() *Key {
	secret := k.suite.expand(k.secret, labelPrefix(k.version)+"ku", len(k.secret))
	return k.suite.newKey(k.version, secret, k.masker)
}

// Seal protects p, a header and its payload, and returns it with its tag, for
// which p needs the capacity. The packet number starts at offset. Without
// multipath, and in long headers, path is zero.
func (k *Key) Seal(p []byte, offset int, path uint32, number uint64) []byte {
	numberLen := int(p[0]&3) + 1
	header, payload := p[:offset+numberLen], p[offset+numberLen:]
	k.aead.Seal(payload[:0], k.nonceOf(path, number), payload, header)
	p = p[:len(p)+Overhead]
	k.maskFirstByte(p, offset)
	k.maskNumber(p[offset : offset+numberLen])
	return p
}

// Open removes the protection of p, whose packet number starts at offset and is
// near expected. On failure p is garbled, except for its tag.
func (k *Key) Open(p []byte, offset int, path uint32, expected uint64) (payload []byte, number uint64, err error) {
	number, headerLen, err := k.openHeader(p, offset, expected)
	if err == nil {
		payload, err = k.openPayload(p, headerLen, path, number)
	}
	return payload, number, err
}

func (k *Key) openHeader(p []byte, offset int, expected uint64) (number uint64, headerLen int, err error) {
	if len(p) < offset+MinSealed+sampleLen {
		return 0, 0, ErrOpen
	}
	k.maskFirstByte(p, offset)
	truncated := p[offset : offset+int(p[0]&3)+1]
	k.maskNumber(truncated)
	for _, b := range truncated {
		number = number<<8 | uint64(b)
	}
	return packet.ExpandNumber(number, len(truncated), expected), offset + len(truncated), nil
}

func (k *Key) openPayload(p []byte, headerLen int, path uint32, number uint64) ([]byte, error) {
	sealed := p[headerLen:]
	payload, err := k.aead.Open(sealed[:0], k.nonceOf(path, number), sealed, p[:headerLen])
	if err != nil {
		return nil, ErrOpen
	}
	return payload, nil
}

// https://datatracker.ietf.org/doc/html/draft-ietf-quic-multipath-21#section-2.4
func (k *Key) nonceOf(path uint32, number uint64) []byte {
	binary.BigEndian.PutUint32(k.nonce[:], binary.BigEndian.Uint32(k.iv[:])^path)
	binary.BigEndian.PutUint64(k.nonce[4:], binary.BigEndian.Uint64(k.iv[4:])^number)
	return k.nonce[:]
}

// maskFirstByte computes the packet's mask, and toggles the first byte with it.
// https://www.rfc-editor.org/rfc/rfc9001#section-5.4.1
func (k *Key) maskFirstByte(p []byte, offset int) {
	k.masker.Encrypt(k.mask[:], p[offset+MinSealed:][:sampleLen])
	if packet.IsLong(p[0]) {
		p[0] ^= k.mask[0] & 0x0f
	} else {
		p[0] ^= k.mask[0] & 0x1f
	}
}

func (k *Key) maskNumber(number []byte) {
	for i := range number {
		number[i] ^= k.mask[1+i]
	}
}
