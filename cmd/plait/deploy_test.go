package main

import (
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/plait-quic/plait/internal/selfsigned"
)

func projectFile(t *testing.T, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("..", "..", name))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// installRelay makes the directory that docs/deploying.md describes.
func installRelay(t *testing.T) (dir string) {
	t.Helper()
	cert, err := selfsigned.New(time.Now())
	if err != nil {
		t.Fatal(err)
	}
	key, err := x509.MarshalPKCS8PrivateKey(cert.PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	dir = t.TempDir()
	for name, data := range map[string][]byte{
		"relay.toml": projectFile(t, "deploy/relay.toml"),
		"cert.pem":   pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Certificate[0]}),
		"key.pem":    pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if status, _, stderr := plait(t, "token", "key", filepath.Join(dir, "issuer.key")); status != exitOK {
		t.Fatal(stderr)
	}
	return dir
}

func TestTheDeployedCommandLinesStartARelay(t *testing.T) {
	dir := installRelay(t)
	for name, pattern := range map[string]string{
		"deploy/plait-relay.service": `(?m)^ExecStart=\S+/plait relay (.*?)\r?$`,
		"Dockerfile":                 `(?m)^CMD \["relay", (.*)\]`,
	} {
		found := regexp.MustCompile(pattern).FindSubmatch(projectFile(t, name))
		if found == nil {
			t.Fatalf("%s starts no relay", name)
		}
		const free = "127.0.0.1:0"
		args := []string{"--https", free, "--metrics", free}
		for _, arg := range strings.Fields(string(found[1])) {
			args = append(args, strings.Replace(strings.Trim(arg, `",`), "/etc/plait", dir, 1))
		}
		relay := startRelay(t, args...)
		relay.await("token_keys=1")
		if status, body := relay.get("https", "/healthz"); status != http.StatusOK {
			t.Errorf("%s: /healthz says %d %q", name, status, body)
		}
	}
}
