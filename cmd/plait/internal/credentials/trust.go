package credentials

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"

	"github.com/plait-quic/plait/internal/selfsigned"
	"github.com/plait-quic/plait/internal/textfile"
)

// Trust says how a client verifies its server. At most one field is set, and
// with none the system's roots decide.
type Trust struct {
	CA          string `toml:"ca"`
	Fingerprint string `toml:"fingerprint"`
	Insecure    bool   `toml:"insecure"`
}

// Given returns the names of the fields that are set, as flags and keys spell them.
func (t Trust) Given() (names []string) {
	if t.CA != "" {
		names = append(names, "ca")
	}
	if t.Fingerprint != "" {
		names = append(names, "fingerprint")
	}
	if t.Insecure {
		names = append(names, "insecure")
	}
	return names
}

// ClientConfig returns the configuration for a server at host, without an ALPN
// protocol. An error is the fault of the field that is set.
func (t Trust) ClientConfig(host string) (*tls.Config, error) {
	conf := &tls.Config{InsecureSkipVerify: t.Insecure}
	switch {
	case t.Fingerprint != "":
		pin, err := selfsigned.ParseFingerprint(t.Fingerprint)
		if err != nil {
			return nil, err
		}
		conf = pin.ClientConfig()
	case t.CA != "":
		pem, err := textfile.Read(t.CA, textfile.MaxTraceSize)
		if err != nil {
			return nil, err
		}
		conf.RootCAs = x509.NewCertPool()
		if !conf.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no PEM certificate", t.CA)
		}
	}
	conf.ServerName = host
	return conf, nil
}

// LogKeys makes conf append its secrets to the file that SSLKEYLOGFILE names.
func LogKeys(conf *tls.Config) (*tls.Config, error) {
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
