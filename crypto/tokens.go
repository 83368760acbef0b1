package crypto

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"net/netip"
	"time"

	"golang.org/x/crypto/chacha20poly1305"

	"github.com/plait-quic/plait/packet"
)

// Tokens makes and checks an endpoint's tokens, all from one secret. It is safe
// for concurrent use.
type Tokens struct {
	reset   cipher.Block
	address cipher.AEAD
}

// NewTokens returns the tokens of secret. Endpoints that share it accept each
// other's address tokens and can reset each other's connections.
func NewTokens(secret [32]byte) *Tokens {
	derive := func(use string) []byte { return must(hkdf.Expand(sha256.New, secret[:], use, 32)) }
	return &Tokens{
		reset:   must(aes.NewCipher(derive("plait stateless reset"))),
		address: must(chacha20poly1305.NewX(derive("plait address token"))),
	}
}

// Reset returns the stateless reset token of one of the endpoint's connection
// IDs, which must all have one size, of at most 16 bytes.
// https://www.rfc-editor.org/rfc/rfc9000#section-10.3.2
func (t *Tokens) Reset(id []byte) packet.ResetToken {
	var token packet.ResetToken
	copy(token[:], id)
	t.reset.Encrypt(token[:], token[:])
	return token
}

// The first byte of an address token says where it was sent. Its value is
// arbitrary, so that other servers' tokens seldom pass for a Retry's.
const (
	tokenOfRetry = 0xa7
	tokenOfFrame = 0xa8

	retryLifetime = 10 * time.Second
	frameLifetime = 24 * time.Hour
)

// The ways in which an address token fails.
var (
	// ErrRetryToken is fatal, since the client will not take a second Retry.
	ErrRetryToken = errors.New("invalid Retry token")
	// ErrToken leaves the client's address unvalidated.
	ErrToken = errors.New("invalid address token")
)

// ForRetry returns the token of a Retry packet with the given source, which
// answers an Initial of that version sent to originalDest.
// https://www.rfc-editor.org/rfc/rfc9000#section-8.1.2
func (t *Tokens) ForRetry(now time.Time, version packet.Version, client netip.AddrPort, originalDest, source []byte) []byte {
	return t.seal(tokenOfRetry, now, originalDest, retryContext(version, client, source))
}

// ForFrame returns the token of a NEW_TOKEN frame.
// https://www.rfc-editor.org/rfc/rfc9000#section-8.1.3
func (t *Tokens) ForFrame(now time.Time, version packet.Version, client netip.Addr) []byte {
	return t.seal(tokenOfFrame, now, nil, frameContext(version, client))
}

// Check verifies the token of an Initial packet. For a Retry's token it returns
// the connection ID that the client first used, and otherwise nil.
func (t *Tokens) Check(now time.Time, h *packet.Header, client netip.AddrPort) (originalDest []byte, err error) {
	const sealedLen = 1 + chacha20poly1305.NonceSizeX + 8 + Overhead
	switch n := len(h.Token); {
	case n > sealedLen && n <= sealedLen+packet.MaxConnIDLen && h.Token[0] == tokenOfRetry:
		if id, ok := t.open(h.Token, now, retryLifetime, retryContext(h.Version, client, h.Dest)); ok {
			return id, nil
		}
		return nil, ErrRetryToken
	case n == sealedLen && h.Token[0] == tokenOfFrame:
		if _, ok := t.open(h.Token, now, frameLifetime, frameContext(h.Version, client.Addr())); ok {
			return nil, nil
		}
	}
	return nil, ErrToken
}

func frameContext(version packet.Version, client netip.Addr) []byte {
	ip := client.As16()
	return binary.BigEndian.AppendUint32(ip[:], uint32(version))
}

func retryContext(version packet.Version, client netip.AddrPort, source []byte) []byte {
	return append(binary.BigEndian.AppendUint16(frameContext(version, client.Addr()), client.Port()), source...)
}

func (t *Tokens) seal(kind byte, now time.Time, body, context []byte) []byte {
	token := make([]byte, 1+t.address.NonceSize())
	token[0] = kind
	rand.Read(token[1:])
	plain := append(binary.BigEndian.AppendUint64(nil, uint64(now.UnixMilli())), body...)
	return t.address.Seal(token, token[1:], plain, context)
}

func (t *Tokens) open(token []byte, now time.Time, lifetime time.Duration, context []byte) (body []byte, ok bool) {
	sealedAt := 1 + t.address.NonceSize()
	plain, err := t.address.Open(nil, token[1:sealedAt], token[sealedAt:], context)
	if err != nil {
		return nil, false
	}
	age := now.Sub(time.UnixMilli(int64(binary.BigEndian.Uint64(plain))))
	return plain[8:], age.Abs() <= lifetime
}
