// Package loopback finds addresses for servers that a test restarts.
package loopback

import (
	"fmt"
	"math/rand/v2"
	"net"
	"testing"
)

// SteadyAddress returns one that is free for TCP and UDP. It lies below the
// ephemeral ports, so no socket is given it by chance while its server is down.
func SteadyAddress(t testing.TB) string {
	t.Helper()
	for range 100 {
		address := fmt.Sprint("127.0.0.1:", 20000+rand.N(10000))
		if tcp, err := net.Listen("tcp", address); err == nil {
			tcp.Close()
			if udp, err := net.ListenPacket("udp", address); err == nil {
				udp.Close()
				return address
			}
		}
	}
	t.Fatal("no port is free")
	return ""
}
