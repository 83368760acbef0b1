package main

import (
	"crypto/tls"
	"encoding/pem"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

// parsed returns the flags that add defines, after parsing args.
func parsed[F any](t *testing.T, add func(*cobra.Command) F, args ...string) F {
	t.Helper()
	cmd := new(cobra.Command)
	flags := add(cmd)
	if err := cmd.ParseFlags(args); err != nil {
		t.Fatal(err)
	}
	return flags
}

// captureLog returns a command whose standard error is kept.
func captureLog() (*cobra.Command, *strings.Builder) {
	cmd, log := new(cobra.Command), new(strings.Builder)
	cmd.SetErr(log)
	return cmd, log
}

func TestClientsVerifyCertificates(t *testing.T) {
	dir := t.TempDir()
	keyLog, ca := filepath.Join(dir, "keys"), filepath.Join(dir, "ca.pem")
	t.Setenv("SSLKEYLOGFILE", keyLog)
	cmd, log := captureLog()
	server, err := parsed(t, addServerTLSFlags).config("127.0.0.9:4443", logger(cmd))
	if err != nil {
		t.Fatal(err)
	}
	block := &pem.Block{Type: "CERTIFICATE", Bytes: server.Certificates[0].Certificate[0]}
	if err := os.WriteFile(ca, pem.EncodeToMemory(block), 0o600); err != nil {
		t.Fatal(err)
	}
	listener, err := tls.Listen("tcp", "127.0.0.1:0", server)
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = conn.(*tls.Conn).Handshake() // the client's verdict is the one under test
			conn.Close()
		}
	}()
	for _, tt := range []struct {
		host    string
		args    []string
		trusted bool
	}{
		{"127.0.0.9", nil, false},
		{"127.0.0.9", []string{"--insecure"}, true},
		{"127.0.0.9", []string{"--ca", ca}, true},
		{"127.0.0.8", []string{"--ca", ca}, false},
		{"127.0.0.8", []string{"--fingerprint", regexp.MustCompile("[0-9a-f]{64}").FindString(log.String())}, true},
		{"127.0.0.9", []string{"--fingerprint", strings.Repeat("0", 64)}, false},
	} {
		client, err := parsed(t, addClientTLSFlags, tt.args...).config(tt.host)
		if err != nil {
			t.Fatal(err)
		}
		conn, err := net.Dial("tcp", listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		if err := tls.Client(conn, client).Handshake(); (err == nil) != tt.trusted {
			t.Errorf("%s with %q: handshake error %v, want trusted = %v", tt.host, tt.args, err, tt.trusted)
		}
		conn.Close()
	}
	if keys, _ := os.ReadFile(keyLog); !strings.Contains(string(keys), "CLIENT_TRAFFIC_SECRET_0") {
		t.Errorf("SSLKEYLOGFILE holds %q", keys)
	}
}

func TestProfiler(t *testing.T) {
	cmd, log := captureLog()
	stop, err := parsed(t, addEndpointFlags, "--pprof", "127.0.0.1:0").startProfiler(logger(cmd))
	if err != nil {
		t.Fatal(err)
	}
	defer stop()
	resp, err := http.Get(regexp.MustCompile(`http://\S+`).FindString(log.String()) + "heap")
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		t.Errorf("heap profile: %s", resp.Status)
	}
}
