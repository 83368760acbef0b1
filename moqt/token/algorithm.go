package token

import (
	"crypto"
	"crypto/ed25519"

	"github.com/cloudflare/circl/sign/mldsa/mldsa65"
	"github.com/golang-jwt/jwt/v5"

	"github.com/plait-quic/plait/internal/textfile"
)

// An Algorithm is a signature scheme, by its name in a token's header.
type Algorithm string

const (
	// EdDSA is Ed25519. Its tokens take some 250 bytes.
	EdDSA Algorithm = "EdDSA"
	// MLDSA65 is FIPS 204's post-quantum ML-DSA-65. Its tokens take some 4,600 bytes.
	MLDSA65 Algorithm = "ML-DSA-65"
)

// UnmarshalText takes an algorithm's name in any letter case.
func (a *Algorithm) UnmarshalText(text []byte) error {
	names := []string{string(EdDSA), string(MLDSA65)}
	i, err := textfile.Choose("algorithm", string(text), names...)
	if err == nil {
		*a = Algorithm(names[i])
	}
	return err
}

// seedSize is that of a private key, in either algorithm.
const seedSize = 32

type scheme struct {
	method     jwt.SigningMethod
	publicSize int
	// derive returns the private key of a seed, and the bytes of its public key.
	derive func(seed *[seedSize]byte) (crypto.Signer, []byte)
	unpack func(public []byte) crypto.PublicKey
}

var schemes = map[Algorithm]scheme{
	EdDSA: {
		method:     jwt.SigningMethodEdDSA,
		publicSize: ed25519.PublicKeySize,
		derive: func(seed *[seedSize]byte) (crypto.Signer, []byte) {
			private := ed25519.NewKeyFromSeed(seed[:])
			return private, private.Public().(ed25519.PublicKey)
		},
		unpack: func(public []byte) crypto.PublicKey { return ed25519.PublicKey(public) },
	},
	MLDSA65: {
		method:     mldsaMethod{},
		publicSize: mldsa65.PublicKeySize,
		derive: func(seed *[seedSize]byte) (crypto.Signer, []byte) {
			public, private := mldsa65.NewKeyFromSeed(seed)
			return private, public.Bytes()
		},
		unpack: func(public []byte) crypto.PublicKey {
			key := new(mldsa65.PublicKey)
			key.Unpack((*[mldsa65.PublicKeySize]byte)(public))
			return key
		},
	},
}

// mldsaMethod is pure ML-DSA-65 with an empty context.
type mldsaMethod struct{}

// The parser refuses a header whose algorithm it does not know. A program that
// has its own method of this name keeps it: keys here bring theirs.
func init() {
	if jwt.GetSigningMethod(string(MLDSA65)) == nil {
		jwt.RegisterSigningMethod(string(MLDSA65), func() jwt.SigningMethod { return mldsaMethod{} })
	}
}

func (mldsaMethod) Alg() string { return string(MLDSA65) }

func (mldsaMethod) Sign(text string, key any) ([]byte, error) {
	private, ok := key.(*mldsa65.PrivateKey)
	if !ok {
		return nil, jwt.ErrInvalidKeyType
	}
	signature := make([]byte, mldsa65.SignatureSize)
	return signature, mldsa65.SignTo(private, []byte(text), nil, true, signature)
}

func (mldsaMethod) Verify(text string, signature []byte, key any) error {
	public, ok := key.(*mldsa65.PublicKey)
	if !ok {
		return jwt.ErrInvalidKeyType
	}
	if len(signature) != mldsa65.SignatureSize || !mldsa65.Verify(public, []byte(text), nil, signature) {
		return jwt.ErrSignatureInvalid
	}
	return nil
}
