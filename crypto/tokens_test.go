package crypto

import (
	"bytes"
	"errors"
	"net/netip"
	"testing"
	"time"

	"github.com/plait-quic/plait/packet"
)

var (
	tokens      = NewTokens([32]byte{1})
	client      = netip.MustParseAddrPort("192.0.2.1:5000")
	retrySource = []byte("retry-id")
)

func TestAddressTokens(t *testing.T) {
	type initial struct {
		packet.Header
		at     *Tokens
		from   netip.AddrPort
		waited time.Duration
	}
	for name, c := range map[string]struct {
		change       func(*initial)
		retry, frame error
	}{
		"unchanged":      {func(*initial) {}, nil, nil},
		"same secret":    {func(i *initial) { i.at = NewTokens([32]byte{1}) }, nil, nil},
		"other secret":   {func(i *initial) { i.at = NewTokens([32]byte{2}) }, ErrRetryToken, ErrToken},
		"other port":     {func(i *initial) { i.from = netip.AddrPortFrom(client.Addr(), 1) }, ErrRetryToken, nil},
		"other address":  {func(i *initial) { i.from = netip.AddrPortFrom(client.Addr().Next(), 5000) }, ErrRetryToken, ErrToken},
		"other ID":       {func(i *initial) { i.Dest = sampleDest }, ErrRetryToken, nil},
		"other version":  {func(i *initial) { i.Version = packet.Version2 }, ErrRetryToken, ErrToken},
		"a minute later": {func(i *initial) { i.waited = time.Minute }, ErrRetryToken, nil},
		"two days later": {func(i *initial) { i.waited = 48 * time.Hour }, ErrRetryToken, ErrToken},
		"damaged":        {func(i *initial) { i.Token[30] ^= 1 }, ErrRetryToken, ErrToken},
		"relabelled":     {func(i *initial) { i.Token[0] ^= tokenOfRetry ^ tokenOfFrame }, ErrToken, ErrToken},
		"missing":        {func(i *initial) { i.Token = nil }, ErrToken, ErrToken},
	} {
		check := func(token, wantDest []byte, want error) {
			i := initial{packet.Header{Version: packet.Version1, Dest: retrySource, Token: token}, tokens, client, 0}
			c.change(&i)
			if dest, err := i.at.Check(epoch.Add(i.waited), &i.Header, i.from); !errors.Is(err, want) || err == nil && !bytes.Equal(dest, wantDest) {
				t.Errorf("%s: got %x, %v; want %x, %v", name, dest, err, wantDest, want)
			}
		}
		check(tokens.ForRetry(epoch, packet.Version1, client, sampleDest, retrySource), sampleDest, c.retry)
		check(tokens.ForFrame(epoch, packet.Version1, client.Addr()), nil, c.frame)
	}
}

// https://www.rfc-editor.org/rfc/rfc9000#section-8.1.3
func TestAddressTokensCannotBeLinked(t *testing.T) {
	issue := func() []byte { return tokens.ForFrame(epoch, packet.Version1, client.Addr()) }
	if first, second := issue(), issue(); bytes.Equal(first, second) {
		t.Error("a token repeats")
	}
}

func TestResetTokens(t *testing.T) {
	token := tokens.Reset(sampleDest)
	if token != NewTokens([32]byte{1}).Reset(sampleDest) {
		t.Error("a token does not outlive a restart")
	}
	if token == tokens.Reset(retrySource) || token == NewTokens([32]byte{2}).Reset(sampleDest) {
		t.Error("a token must depend on both the ID and the secret")
	}
}

func FuzzForeignToken(f *testing.F) {
	other := NewTokens([32]byte{2})
	f.Add(other.ForRetry(epoch, packet.Version1, client, sampleDest, retrySource))
	f.Add(other.ForFrame(epoch, packet.Version1, client.Addr()))
	f.Fuzz(func(t *testing.T, token []byte) {
		if _, err := tokens.Check(epoch, &packet.Header{Version: packet.Version1, Dest: retrySource, Token: token}, client); err == nil {
			t.Fatal("accepted a token that was never issued")
		}
	})
}
