package main

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"net"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/plait-quic/plait/internal/selfsigned"
)

// clientTLSFlags say how a client verifies its server.
type clientTLSFlags struct {
	ca, fingerprint string
	insecure        bool
}

func addClientTLSFlags(cmd *cobra.Command) *clientTLSFlags {
	f := new(clientTLSFlags)
	cmd.Flags().StringVar(&f.ca, "ca", "", "trust the certificates in this PEM `FILE` instead of the system's")
	cmd.Flags().StringVar(&f.fingerprint, "fingerprint", "", "trust only the certificate with this `SHA256` hash")
	cmd.Flags().BoolVar(&f.insecure, "insecure", false, "trust any certificate")
	cmd.MarkFlagsMutuallyExclusive("ca", "fingerprint", "insecure")
	return f
}

// config returns the TLS configuration for a server at host. It sets no ALPN protocol.
func (f *clientTLSFlags) config(host string) (*tls.Config, error) {
	conf := &tls.Config{InsecureSkipVerify: f.insecure}
	switch {
	case f.fingerprint != "":
		pin, err := selfsigned.ParseFingerprint(f.fingerprint)
		if err != nil {
			return nil, usagef("--fingerprint: %w", err)
		}
		conf = pin.ClientConfig()
	case f.ca != "":
		pem, err := os.ReadFile(f.ca)
		if err != nil {
			return nil, usagef("--ca: %w", err)
		}
		conf.RootCAs = x509.NewCertPool()
		if !conf.RootCAs.AppendCertsFromPEM(pem) {
			return nil, usagef("--ca: %s holds no PEM certificate", f.ca)
		}
	}
	conf.ServerName = host
	return withKeyLog(conf)
}

// serverTLSFlags say which certificate a server presents.
type serverTLSFlags struct{ cert, key string }

func addServerTLSFlags(cmd *cobra.Command) *serverTLSFlags {
	f := new(serverTLSFlags)
	cmd.Flags().StringVar(&f.cert, "cert", "", "PEM `FILE` with the certificate chain (default: a self-signed certificate)")
	cmd.Flags().StringVar(&f.key, "key", "", "PEM `FILE` with the certificate's private key")
	cmd.MarkFlagsRequiredTogether("cert", "key")
	return f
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
	var cert tls.Certificate
	if f.cert == "" {
		if cert, err = selfsigned.New(time.Now(), host); err != nil {
			return nil, err
		}
	} else if cert, err = tls.LoadX509KeyPair(f.cert, f.key); err != nil {
		return nil, usagef("--cert %s, --key %s: %w", f.cert, f.key, err)
	}
	log.Info("certificate", "self_signed", f.cert == "", "fingerprint", selfsigned.FingerprintOf(cert).String())
	return withKeyLog(&tls.Config{Certificates: []tls.Certificate{cert}})
}

// withKeyLog makes conf append its secrets to the file that SSLKEYLOGFILE names.
func withKeyLog(conf *tls.Config) (*tls.Config, error) {
	name := os.Getenv("SSLKEYLOGFILE")
	if name == "" {
		return conf, nil
	}
	// The file is unbuffered and stays open for the life of the process.
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, fmt.Errorf("SSLKEYLOGFILE: %w", err)
	}
	conf.KeyLogWriter = file
	return conf, nil
}
