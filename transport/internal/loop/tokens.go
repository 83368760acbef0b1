package loop

import (
	"net/netip"
	"sync"

	"github.com/plait-quic/plait/packet"
)

const (
	maxCachedTokens = 256
	maxTokenSize    = 1024
)

// A serverKey tells servers apart, so that none sees another's tokens.
type serverKey struct {
	name string
	addr netip.AddrPort
}

type tokenKey struct {
	server  serverKey
	version packet.Version
}

// A tokenCache holds the latest address token of each server, for one use.
// https://www.rfc-editor.org/rfc/rfc9000#section-8.1.3
type tokenCache struct {
	mu     sync.Mutex
	tokens map[tokenKey][]byte
}

func (c *tokenCache) put(key tokenKey, token []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.tokens == nil || len(c.tokens) == maxCachedTokens {
		c.tokens = make(map[tokenKey][]byte)
	}
	if len(token) <= maxTokenSize {
		c.tokens[key] = token
	}
}

func (c *tokenCache) take(key tokenKey) []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	token := c.tokens[key]
	delete(c.tokens, key)
	return token
}
