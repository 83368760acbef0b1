package transport_test

import (
	"bytes"
	"fmt"
	"net/netip"
	"testing"

	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/netsim"
)

func TestBulkUsesSegmentationOffload(t *testing.T) {
	for _, off := range []bool{false, true} {
		dialer := transport.EndpointConfig{DisableGSO: off, DisableGRO: off}
		listening := dialer
		listening.Addrs = loopback.Addrs
		client, server := pairOn(t, dialer, listening, nil)
		echo(t, client, server, bytes.Repeat(pattern, 8))
		for _, s := range []transport.EndpointStats{client.Endpoint().Stats(), server.Endpoint().Stats()} {
			mostly := s.GSOSegments > s.DatagramsSent/2 && s.GROSegments > s.DatagramsReceived/2
			if off && s.GSOSegments+s.GROSegments > 0 || !off && !mostly {
				t.Errorf("with offload disabled=%v: %+v", off, s)
			}
		}
	}
}

// A client drops what comes from an address that it did not write to, so each
// of these shows that a reply left from where the request arrived.
func TestAWildcardServerAnswersFromTheAddressDialled(t *testing.T) {
	clientTLS, serverTLS := netsim.TLSConfigs("test")
	endpoint := check(transport.NewEndpoint(transport.EndpointConfig{Addrs: []string{":0"}, RequireRetry: true, Loops: 2}))(t)
	defer endpoint.Close()
	listener := check(endpoint.Listen(serverTLS, &transport.Config{Versions: []packet.Version{packet.Version2}}))(t)
	port := endpoint.Addrs()[0].Port()

	client := check(transport.Dial(within(t), fmt.Sprint("127.0.0.2:", port), clientTLS, nil))(t)
	defer client.Close()
	server := check(listener.Accept(within(t)))(t)
	second := transport.PathConfig{
		Local: netip.MustParseAddr("127.0.0.3"), Remote: netip.AddrPortFrom(netip.MustParseAddr("127.0.0.4"), port),
	}
	check(client.OpenPath(within(t), second))(t)
	if err := client.Path(0).Abandon(); err != nil {
		t.Fatal(err)
	}
	echo(t, client, server, pattern)
	if s := endpoint.Stats(); s.Retries == 0 || s.VersionNegotiations == 0 {
		t.Errorf("the stateless replies were not needed: %+v", s)
	}
	if got := server.Paths(); len(got) != 1 || got[0].Local != second.Remote {
		t.Errorf("the server's paths: %+v", got)
	}
}
