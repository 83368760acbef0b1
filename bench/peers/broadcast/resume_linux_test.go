package broadcast

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"math/big"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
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
			cert, key := certificate(t)
			serve := func(listen string, more ...string) (*process, string) {
				p := start(t, nil, plait, append([]string{"relay", "--listen", listen, "--cert", cert, "--key", key}, more...)...)
				return p, strings.TrimPrefix(p.await(`url=moqt://\S+`), "url=")
			}
			client := func(url string, args ...string) *process {
				return start(t, nil, plait, append(args, url, "--ca", cert, "--namespace", "live/cam")...)
			}
			root, rootURL := serve("127.0.0.1:0")
			_, leafURL := serve("127.0.0.1:0", "--upstream", rootURL, "--ca", cert)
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

			// It decodes without a complaint, and ends as the input does.
			want, got := videoHashes(decode(t, input)), videoHashes(decode(t, output))
			if tail := strings.Join(want[len(want)-frames:], " "); !strings.HasSuffix(strings.Join(got, " "), tail) || !tt.killRelay && len(got) <= len(want) {
				info, _ := os.Stat(output) // it was decoded
				t.Errorf("%d frames in %d bytes do not end with those of the input's %d:\n%s", len(got), info.Size(), len(want), sub.log())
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
