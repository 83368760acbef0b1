package main

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport"
)

func TestPathFlag(t *testing.T) {
	paths, err := parsed(t, addPathFlag, "--path", "127.0.0.1,a=b,c=d", "--path", "127.0.0.1").parse()
	if err != nil || len(paths) != 2 || len(paths[0].Labels) != 2 {
		t.Errorf("got %v, %v", paths, err)
	}
	for spec, want := range map[string]string{
		"192.0.2.77,a=b": "no address 192.0.2.77",
		"nosuch0":        "no interface nosuch0",
		"127.0.0.1,free": "key=value",
	} {
		_, err := parsed(t, addPathFlag, "--path", spec).parse()
		if exitStatus(t.Context(), err) != exitUsage || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", spec, err, want)
		}
	}
}

func TestReopenedPathStandsOnce(t *testing.T) {
	free := scheduler.Labels{"cost_class": "free"}
	got := pathReports([]transport.PathInfo{
		{Local: netip.MustParseAddrPort("127.0.0.2:1"), Labels: free, BytesReceived: 1},
		{Local: netip.MustParseAddrPort("0.0.0.0:2"), Remote: netip.MustParseAddrPort("127.0.0.1:1"), BytesReceived: 2},
		{Local: netip.MustParseAddrPort("127.0.0.2:3"), Labels: free, BytesReceived: 4},
	})
	if want := []pathReport{{"127.0.0.2", free, 5}, {"127.0.0.1", scheduler.Labels{}, 2}}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestExplainDial(t *testing.T) {
	for err, want := range map[error]string{
		transport.ErrHandshakeTimeout: "relay:1 is unreachable",
		errors.New("no route"):        "cannot connect to relay:1: no route",
		fmt.Errorf("alert: %w", &tls.CertificateVerificationError{Err: x509.UnknownAuthorityError{}}): "--fingerprint",
	} {
		if got := explainDial("relay:1", err).Error(); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestQlogDirectoryIsCheckedAtOnce(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := parsed(t, addEndpointFlags, "--qlog", file).config(); exitStatus(t.Context(), err) != exitUsage {
		t.Errorf("got %v", err)
	}
}
