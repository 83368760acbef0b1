package crypto

import (
	"crypto/subtle"

	"github.com/plait-quic/plait/packet"
)

// SealRetry appends the integrity tag to a Retry packet that answers an Initial
// sent to originalDest.
// https://www.rfc-editor.org/rfc/rfc9001#section-5.8
func SealRetry(retry []byte, version packet.Version, originalDest []byte) []byte {
	key := "\xbe\x0c\x69\x0b\x9f\x66\x57\x5a\x1d\x76\x6b\x54\xe3\x68\xc8\x4e"
	nonce := "\x46\x15\x99\xd3\x5d\x63\x2b\xf2\x23\x98\x25\xbb"
	if version == packet.Version2 {
		key = "\x8f\xb4\xb0\x1b\x56\xac\x48\xe2\x60\xfb\xcb\xce\xad\x7c\xcc\x92"
		nonce = "\xd8\x69\x69\xbc\x2d\x7c\x6d\x99\x90\xef\xb0\x4a"
	}
	pseudo := append(append([]byte{byte(len(originalDest))}, originalDest...), retry...)
	return newGCM([]byte(key)).Seal(retry, []byte(nonce), nil, pseudo)
}

// VerifyRetry reports whether a Retry packet's tag is right.
func VerifyRetry(retry []byte, version packet.Version, originalDest []byte) bool {
	n := len(retry) - Overhead
	return n > 0 && subtle.ConstantTimeCompare(SealRetry(retry[:n:n], version, originalDest), retry) == 1
}
