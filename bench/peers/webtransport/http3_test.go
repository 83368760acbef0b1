package webtransport_test

import (
	"io"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/quic-go/quic-go/http3"

	"github.com/plait-quic/plait/moqt/relay"
	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/netsim"
)

const greeting = "this is a WebTransport server\n"

func startRelay(t *testing.T) netip.AddrPort {
	endpoint := must(transport.NewEndpoint(transport.EndpointConfig{Addrs: []string{"127.0.0.1:0"}}))
	t.Cleanup(func() { endpoint.Close() })
	_, serverTLS := netsim.TLSConfigs()
	must(relay.New(endpoint, serverTLS, nil))
	return endpoint.Addrs()[0]
}

func TestNgtcp2GetsAnAnswerFromTheRelay(t *testing.T) {
	if _, err := exec.LookPath("gtlsclient"); err != nil {
		t.Skip("gtlsclient is missing; Debian has it in ngtcp2-client")
	}
	addr, dir := startRelay(t), t.TempDir()
	base := "https://" + addr.String()
	out, err := exec.CommandContext(withPatience(t), "gtlsclient", "--exit-on-all-streams-close", "--no-quic-dump", "--download", dir,
		addr.Addr().String(), strconv.Itoa(int(addr.Port())), base+"/", base+"/missing").CombinedOutput()
	body, _ := os.ReadFile(filepath.Join(dir, "index.html"))
	if log := string(out); err != nil || string(body) != greeting || !strings.Contains(log, "[:status: 200]") || !strings.Contains(log, "[:status: 404]") {
		t.Errorf("%v; the body is %q, and the log:\n%s", err, body, log)
	}
}

func TestQuicGoGetsAnAnswerFromTheRelay(t *testing.T) {
	clientTLS, _ := netsim.TLSConfigs()
	client, base := &http3.Transport{TLSClientConfig: clientTLS}, "https://"+startRelay(t).String()
	defer client.Close()
	for _, c := range []struct {
		method  string
		content io.Reader
		status  int
		body    string
	}{
		{http.MethodGet, nil, http.StatusOK, greeting},
		{http.MethodHead, nil, http.StatusOK, ""},
		{http.MethodPost, strings.NewReader(strings.Repeat("x", 4<<20)), http.StatusMethodNotAllowed, "there is only WebTransport here\n"},
	} {
		response, err := client.RoundTrip(must(http.NewRequestWithContext(withPatience(t), c.method, base, c.content)))
		if err != nil {
			t.Fatal(c.method, ": ", err)
		}
		body, err := io.ReadAll(response.Body)
		if response.Body.Close(); err != nil || response.StatusCode != c.status || string(body) != c.body {
			t.Errorf("%s: status %d, %q, %v", c.method, response.StatusCode, body, err)
		}
	}
}
