package token

import (
	"crypto"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"

	"github.com/plait-quic/plait/internal/textfile"
)

// A PrivateKey issues tokens. A relay never needs it.
type PrivateKey struct {
	seed   [seedSize]byte
	signer crypto.Signer
	public *PublicKey
}

// A PublicKey verifies the tokens of one private key.
type PublicKey struct {
	algorithm Algorithm
	id        string
	bytes     []byte
	key       crypto.PublicKey
}

// GenerateKey returns a new random key.
func GenerateKey(algorithm Algorithm) (*PrivateKey, error) {
	if err := algorithm.UnmarshalText([]byte(algorithm)); err != nil {
		return nil, err
	}
	var seed [seedSize]byte
	rand.Read(seed[:])
	return newPrivateKey(algorithm, seed), nil
}

func newPrivateKey(algorithm Algorithm, seed [seedSize]byte) *PrivateKey {
	signer, public := schemes[algorithm].derive(&seed)
	return &PrivateKey{seed, signer, newPublicKey(algorithm, public)}
}

func newPublicKey(algorithm Algorithm, public []byte) *PublicKey {
	hash := sha256.Sum256(public)
	return &PublicKey{algorithm, hex.EncodeToString(hash[:8]), public, schemes[algorithm].unpack(public)}
}

// Public returns the key that verifies k's tokens.
func (k *PrivateKey) Public() *PublicKey { return k.public }

// ID names the key in its tokens: the first 8 bytes of its SHA-256, in hexadecimal.
func (k *PublicKey) ID() string { return k.id }

// Algorithm returns the only algorithm whose signatures the key verifies.
func (k *PublicKey) Algorithm() Algorithm { return k.algorithm }

// Marshal returns the file that [ParsePrivateKey] reads. It is a secret.
func (k *PrivateKey) Marshal() []byte {
	return k.public.marshal("issues tokens, so keep it secret", "private", k.seed[:])
}

// Marshal returns the file that [ParsePublicKey] reads.
func (k *PublicKey) Marshal() []byte {
	return k.marshal("verifies tokens, and is no secret", "public", k.bytes)
}

func (k *PublicKey) marshal(use, half string, value []byte) []byte {
	return fmt.Appendf(nil, "# Plait key %s. This file %s.\nversion = %d\nalgorithm = %q\n%s = %q\n",
		k.id, use, keyVersion, k.algorithm, half, base64.RawURLEncoding.EncodeToString(value))
}

// ParsePrivateKey reads a private key's file. An error is one line that gives
// the name, the line and the key.
func ParsePrivateKey(name string, data []byte) (*PrivateKey, error) {
	f, err := parseKeyFile(name, data)
	if err != nil {
		return nil, err
	}
	if f.Has("public") {
		return nil, f.Errorf("public", "this is a public key, which cannot issue tokens")
	}
	seed, err := f.decode("private", f.Private, seedSize)
	if err != nil {
		return nil, err
	}
	return newPrivateKey(f.Algorithm, [seedSize]byte(seed)), nil
}

// ParsePublicKey reads a public key's file, with errors like [ParsePrivateKey]'s.
func ParsePublicKey(name string, data []byte) (*PublicKey, error) {
	f, err := parseKeyFile(name, data)
	if err != nil {
		return nil, err
	}
	if f.Has("private") {
		return nil, f.Errorf("private", "this is a private key: tokens are verified with the public one, in its .pub file")
	}
	public, err := f.decode("public", f.Public, schemes[f.Algorithm].publicSize)
	if err != nil {
		return nil, err
	}
	return newPublicKey(f.Algorithm, public), nil
}

const keyVersion = 1

type keyFile struct {
	textfile.Table
	Version   knownVersion `toml:"version"`
	Algorithm Algorithm    `toml:"algorithm"`
	Private   string       `toml:"private"`
	Public    string       `toml:"public"`
}

// A knownVersion fails as it is read, so that a later format is refused for its
// version and not for the keys that follow.
type knownVersion struct{}

func (*knownVersion) UnmarshalText(text []byte) error {
	if strings.TrimSpace(string(text)) != strconv.Itoa(keyVersion) {
		return fmt.Errorf("this Plait reads keys of version %d, not %.16q", keyVersion, text)
	}
	return nil
}

func parseKeyFile(name string, data []byte) (*keyFile, error) {
	f := new(keyFile)
	if err := textfile.Decode(name, data, f); err != nil {
		return nil, err
	}
	for _, key := range []string{"version", "algorithm"} {
		if !f.Has(key) {
			return nil, f.Errorf(key, "missing: this is not a file that plait token key made")
		}
	}
	return f, nil
}

func (f *keyFile) decode(key, text string, size int) ([]byte, error) {
	value, err := base64.RawURLEncoding.DecodeString(strings.TrimSpace(text))
	if err != nil || len(value) != size {
		return nil, f.Errorf(key, "want %d bytes in base64url, without padding", size)
	}
	return value, nil
}
