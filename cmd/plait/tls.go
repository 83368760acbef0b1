package main

import (
	"crypto/tls"
	"log/slog"
	"net"

	"github.com/spf13/cobra"

	"github.com/plait-quic/plait/cmd/plait/internal/credentials"
)

// clientTLSFlags say how a client verifies its server.
type clientTLSFlags struct{ credentials.Trust }

func addClientTLSFlags(cmd *cobra.Command) *clientTLSFlags {
	f := new(clientTLSFlags)
	cmd.Flags().StringVar(&f.CA, "ca", "", "trust the certificates in this PEM `FILE` instead of the system's")
	cmd.Flags().StringVar(&f.Fingerprint, "fingerprint", "", "trust only the certificate with this `SHA256` hash")
	cmd.Flags().BoolVar(&f.Insecure, "insecure", false, "trust any certificate")
	cmd.MarkFlagsMutuallyExclusive("ca", "fingerprint", "insecure")
	return f
}

// config returns the TLS configuration for a server at host. It sets no ALPN protocol.
func (f *clientTLSFlags) config(host string) (*tls.Config, error) {
	conf, err := f.ClientConfig(host)
	if err != nil {
		return nil, usagef("--%s: %w", f.Given()[0], err)
	}
	return credentials.LogKeys(conf)
}

// serverTLSFlags say which certificate a server presents.
type serverTLSFlags struct{ cert, key string }

func addServerTLSFlags(cmd *cobra.Command) *serverTLSFlags {
	f := new(serverTLSFlags)
	addCertificateFlags(cmd, &f.cert, &f.key)
	return f
}

func addCertificateFlags(cmd *cobra.Command, cert, key *string) {
	cmd.Flags().StringVar(cert, "cert", "", "PEM `FILE` with the certificate chain (default: a self-signed certificate)")
	cmd.Flags().StringVar(key, "key", "", "PEM `FILE` with the certificate's private key")
	cmd.MarkFlagsRequiredTogether("cert", "key")
}

// config returns the TLS configuration for a server that listens on a
// host:port, and logs its certificate's fingerprint. It sets no ALPN protocol.
func (f *serverTLSFlags) config(listen string, log *slog.Logger) (*tls.Config, error) {
	host, port, err := net.SplitHostPort(listen)
	if err == nil {
		_, err = net.LookupPort("udp", port)
	}
	if err != nil {
		return nil, usagef("--listen: %w", err)
	}
	cert, err := credentials.NewCertificate(f.cert, f.key, host)
	if err != nil {
		return nil, usagef("--cert, --key: %w", err)
	}
	cert.Log(log)
	return credentials.LogKeys(&tls.Config{Certificates: []tls.Certificate{*cert.Current()}})
}
