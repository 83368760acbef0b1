package crypto_test

import (
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/plait-quic/plait/crypto"
	"github.com/plait-quic/plait/packet"
)

// Anyone who sees an Initial packet can derive its keys from its header.
func ExampleInitialKeys() {
	const number, numberLen = 7, 2
	header := packet.Header{Type: packet.Initial, Version: packet.Version1, Dest: []byte("a server")}
	p := header.Append(nil, number, numberLen)
	offset := len(p) - numberLen
	p = (&packet.Crypto{Data: []byte("hello")}).Append(p)
	packet.SetLength(p, offset, len(p)+crypto.Overhead)
	client, _ := crypto.InitialKeys(header.Version, header.Dest)
	p = client.Seal(slices.Grow(p, crypto.Overhead), offset, 0, number)

	var seen packet.Header
	if err := seen.Parse(p, 0); err != nil {
		panic(err)
	}
	key, _ := crypto.InitialKeys(seen.Version, seen.Dest)
	payload, got, err := key.Open(p[:seen.Len], seen.Offset, 0, 0)
	fmt.Printf("packet %d: %q, %v\n", got, payload, err)
	// Output: packet 7: "\x06\x00\x05hello", <nil>
}

// A Retry's token lets a server keep no state until the client has shown its address.
func ExampleTokens() {
	tokens := crypto.NewTokens([32]byte{ /* a random secret */ })
	now, client := time.Now(), netip.MustParseAddrPort("192.0.2.1:5000")
	token := tokens.ForRetry(now, packet.Version1, client, []byte("first ID"), []byte("retry ID"))

	initial := packet.Header{Version: packet.Version1, Dest: []byte("retry ID"), Token: token}
	original, err := tokens.Check(now, &initial, client)
	fmt.Printf("%s, %v\n", original, err)
	_, err = tokens.Check(now, &initial, netip.MustParseAddrPort("192.0.2.2:5000"))
	fmt.Println(err)
	// Output:
	// first ID, <nil>
	// invalid Retry token
}
