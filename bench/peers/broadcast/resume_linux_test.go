package broadcast

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"math/big"
	"net"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/plait-quic/plait/bench/peers/internal/loopback"
)

// certificate returns the files of one that outlasts a restart.
func certificate(t *testing.T) (cert, key string) {
	t.Helper()
	public, private, _ := ed25519.GenerateKey(nil) // never fails
	template := &x509.Certificate{SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		t.Fatal(err)
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(private)
	if err != nil {
		t.Fatal(err)
	}
	return write(t, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})), write(t, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}))
}

func (p *process) kill() {
	p.t.Helper()
	if err := p.cmd.Process.Kill(); err != nil {
		p.t.Fatal(err)
	}
	p.wait(-1)
}

// A fleet is relays that share a certificate, and their clients.
type fleet struct {
	t         *testing.T
	cert, key string
}

func newFleet(t *testing.T) fleet {
	cert, key := certificate(t)
	return fleet{t, cert, key}
}

func (f fleet) serve(listen string, more ...string) (_ *process, url string) {
	p := start(f.t, nil, plait, append([]string{"relay", "--listen", listen, "--cert", f.cert, "--key", f.key}, more...)...)
	return p, strings.TrimPrefix(p.await(`url=moqt://\S+`), "url=")
}

func (f fleet) client(url string, args ...string) *process {
	return start(f.t, nil, plait, append(args, url, "--ca", f.cert, "--namespace", "live/cam")...)
}

func TestClientsOutlastTheirRelay(t *testing.T) {
	for _, how := range []string{"killed", "drained", "drained to another"} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			input, output, fleet := encode(t, cmaf+" -t 14 -s 320x180"), filepath.Join(t.TempDir(), "output"), newFleet(t)
			config := "drain_timeout = \"1s\"\n"
			if how == "drained to another" {
				_, other := fleet.serve("127.0.0.1:0")
				config = fmt.Sprintf("drain_timeout = \"30s\"\ndrain_to = %q\n", other)
			}
			relay, url := fleet.serve(loopback.SteadyAddress(t), "--config", write(t, []byte(config)))
			sub := fleet.client(url, "sub", "--output", output, "--rules", "paper", "--path", "127.0.0.2", "--path", "127.0.0.3")
			pub := fleet.client(url, "pub", "--input", input)
			awaitSize(t, output, 60_000)

			if how == "killed" {
				relay.kill()
			} else if err := relay.cmd.Process.Signal(syscall.SIGTERM); err == nil {
				relay.wait(0)
			}
			if how != "drained to another" {
				fleet.serve(strings.TrimPrefix(url, "moqt://"))
			}
			restarted := time.Now()
			sub.await(`(?s)reconnecting.*reconnected.*subscribed`)
			t.Logf("resumed %v after the relay's exit or restart", time.Since(restarted).Round(10*time.Millisecond))
			pub.await(`(?s)reconnecting.*reconnected`)
			pub.wait(0)
			sub.wait(0)
			got, want := wantSameEnd(t, input, output)
			t.Logf("%d of %d frames", got, want)
		})
	}
}

// wantSameEnd requires that the output decodes without a complaint, and ends as
// the input does. It returns how many video frames each has.
func wantSameEnd(t *testing.T, input, output string) (inOutput, inInput int) {
	t.Helper()
	want, got := videoHashes(decode(t, input)), videoHashes(decode(t, output))
	if tail := strings.Join(want[len(want)-frames:], " "); !strings.HasSuffix(strings.Join(got, " "), tail) {
		t.Errorf("%d frames do not end with those of the input's %d", len(got), len(want))
	}
	return len(got), len(want)
}

func TestSubscriberResumesThroughAChain(t *testing.T) {
	for _, tt := range []struct {
		name, options string
		killRelay     bool
	}{
		{"the publisher of an MP4", cmaf + " -t 5", false},
		{"the publisher of an IVF", vpx + "-c:v libvpx -t 5", false},
		{"the upstream relay", cmaf + " -t 12 -s 320x180", true},
	} {
		t.Run(tt.name, func(t *testing.T) {
			t.Parallel()
			input, output := encode(t, tt.options), filepath.Join(t.TempDir(), "output")
			fleet := newFleet(t)
			serve, client := fleet.serve, fleet.client
			root, rootURL := serve(loopback.SteadyAddress(t))
			_, leafURL := serve("127.0.0.1:0", "--upstream", rootURL, "--ca", fleet.cert)
			sub, pub := client(leafURL, "sub", "--output", output, "--rules", "paper"), client(rootURL, "pub", "--input", input)
			awaitSize(t, output, 60_000)

			if tt.killRelay {
				root.kill()
				serve(strings.TrimPrefix(rootURL, "moqt://"))
			} else {
				pub.kill()
				pub = client(rootURL, "pub", "--input", input)
			}
			restarted := time.Now()
			sub.await(`(?s)subscribed.*subscribed`)
			t.Logf("resumed %v after the restart", time.Since(restarted).Round(10*time.Millisecond))
			pub.wait(0)
			sub.wait(0)

			if got, want := wantSameEnd(t, input, output); !tt.killRelay && got <= want {
				t.Errorf("%d frames are not more than the second run's %d:\n%s", got, want, sub.log())
			}
		})
	}
}

func videoHashes(framemd5 string) (hashes []string) {
	for line := range strings.Lines(framemd5) {
		if fields := strings.Fields(line); strings.HasPrefix(line, "0,") {
			hashes = append(hashes, fields[len(fields)-1])
		}
	}
	return hashes
}
