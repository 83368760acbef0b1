package packet_test

import (
	"fmt"

	"github.com/plait-quic/plait/packet"
)

func ExampleParser() {
	payload := (&packet.Ack{Multipath: true, Path: 1, Ranges: []packet.Range{{Smallest: 3, Largest: 9}}}).Append(nil)
	payload = (&packet.Stream{ID: 4, Data: []byte("hello"), Fin: true}).Append(payload)

	var parser packet.Parser
	for len(payload) > 0 {
		frame, _, rest, err := parser.Parse(payload)
		if err != nil {
			panic(err)
		}
		switch f := frame.(type) {
		case *packet.Ack:
			fmt.Println("path", f.Path, "received", f.Ranges)
		case *packet.Stream:
			fmt.Printf("stream %d has %q\n", f.ID, f.Data)
		}
		payload = rest
	}
	// Output:
	// path 1 received [{3 9}]
	// stream 4 has "hello"
}

func ExampleParseParams() {
	sent := packet.DefaultParams()
	sent.MaxPathID = new(uint64(7))
	got, err := packet.ParseParams(sent.Append(nil), false)
	fmt.Println(*got.MaxPathID, got.MaxAckDelay, err)
	// Output: 7 25 <nil>
}

func ExampleAppendVarint() {
	b := packet.AppendVarint(nil, 15293)
	v, n := packet.ReadVarint(b)
	fmt.Printf("%x is %d in %d bytes\n", b, v, n)
	// Output: 7bbd is 15293 in 2 bytes
}
