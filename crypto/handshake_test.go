package crypto

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"slices"
	"sync"
	"testing"

	"github.com/plait-quic/plait/packet"
)

func handshakeConfigs() (client, server HandshakeConfig) {
	key, template := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)), &x509.Certificate{NotAfter: epoch.AddDate(1000, 0, 0)}
	cert := tls.Certificate{PrivateKey: key, Certificate: [][]byte{must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))}}
	server = HandshakeConfig{
		TLS:    &tls.Config{MinVersion: tls.VersionTLS13, NextProtos: []string{"test"}, Certificates: []tls.Certificate{cert}},
		Params: func([]byte) []byte { return []byte{} }, Version: new(packet.Version1), EarlyData: true,
	}
	client = server
	client.Client, client.TLS = true, &tls.Config{
		MinVersion: tls.VersionTLS13, NextProtos: []string{"test"}, ServerName: "test", InsecureSkipVerify: true,
		ClientSessionCache: tls.NewLRUClientSessionCache(1),
	}
	return client, server
}

// An outcome is what came of a handshake, by the first error of either end.
type outcome struct {
	resumed, early bool
	code           packet.ErrorCode
}

func shake(client, server HandshakeConfig) (o outcome) {
	ends := [...]*Handshake{NewHandshake(client), NewHandshake(server)}
	defer ends[0].Close()
	defer ends[1].Close()
	for turn, said := 0, []tls.QUICEvent{{}}; len(said) > 0; turn++ {
		heard := said
		said = nil
		for _, in := range heard {
			p := ends[turn%2].Step(in.Level, in.Data)
			if err, ok := errors.AsType[*packet.Error](p.Err); ok {
				return outcome{code: err.Code}
			}
			o.resumed = o.resumed || p.State.DidResume
			for _, e := range p.Events {
				o.early = o.early || e.Kind == tls.QUICSetReadSecret && e.Level == tls.QUICEncryptionLevelEarly
				if e.Kind == tls.QUICWriteData {
					said = append(said, e)
				}
			}
		}
	}
	return o
}

// https://www.rfc-editor.org/rfc/rfc9369#section-5
func TestResumption(t *testing.T) {
	full, resumed, early := outcome{}, outcome{resumed: true}, outcome{resumed: true, early: true}
	for name, c := range map[string]struct {
		change func(client, server *HandshakeConfig)
		want   outcome
	}{
		"nothing changes":          {func(_, _ *HandshakeConfig) {}, early},
		"client without 0-RTT":     {func(c, _ *HandshakeConfig) { c.EarlyData = false }, resumed},
		"server without 0-RTT":     {func(_, s *HandshakeConfig) { s.EarlyData = false }, resumed},
		"other limits":             {func(_, s *HandshakeConfig) { s.Limits = []byte{1} }, resumed},
		"client in other version":  {func(c, _ *HandshakeConfig) { c.Version = new(packet.Version2) }, full},
		"server in other version":  {func(_, s *HandshakeConfig) { s.Version = new(packet.Version2) }, full},
		"server with other keys":   {func(_, s *HandshakeConfig) { s.TLS.SetSessionTicketKeys([][32]byte{{1}}) }, full},
		"server that unwraps none": {func(_, s *HandshakeConfig) { s.TLS.UnwrapSession = new(tls.Config).DecryptTicket }, full},
		"configuration per client": {func(_, s *HandshakeConfig) {
			_, other := handshakeConfigs()
			s.TLS.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) { return other.TLS, nil }
		}, early},
	} {
		client, server := handshakeConfigs()
		first := shake(client, server)
		c.change(&client, &server)
		if second := shake(client, server); first != full || second != c.want {
			t.Errorf("%s: %+v, then %+v; want %+v", name, first, second, c.want)
		}
	}
}

type frozenCache struct{ tls.ClientSessionCache }

func (frozenCache) Put(string, *tls.ClientSessionState) {}

func TestHandshakesLeaveTheCachedSessionAlone(t *testing.T) {
	client, server := handshakeConfigs()
	shake(client, server)
	client.TLS.ClientSessionCache = frozenCache{client.TLS.ClientSessionCache}
	cautious := client
	cautious.EarlyData = false
	var group sync.WaitGroup
	for range 2 {
		group.Go(func() { shake(cautious, server) })
	}
	if group.Wait(); !shake(client, server).early {
		t.Error("a handshake without 0-RTT spoils the ticket for others")
	}
}

// https://www.rfc-editor.org/rfc/rfc9001#section-8.1
func TestHandshakeNeedsAProtocol(t *testing.T) {
	client, server := handshakeConfigs()
	client.TLS.NextProtos, server.TLS.NextProtos = nil, nil
	if got := shake(client, server).code; got != packet.CryptoError+packet.ErrorCode(errNoProtocol) {
		t.Errorf("got %v, want the alert no_application_protocol", got)
	}
}

func TestHandshakeNamesTheAlert(t *testing.T) {
	h := NewHandshake(HandshakeConfig{TLS: &tls.Config{MinVersion: tls.VersionTLS13}, Version: new(packet.Version1)})
	defer h.Close()
	const finished = 20
	p := h.Step(tls.QUICEncryptionLevelInitial, []byte{finished, 0, 0, 1, 0})
	if err, ok := errors.AsType[*packet.Error](p.Err); !ok || err.Code != packet.CryptoError+packet.ErrorCode(errUnexpectedMessage) {
		t.Errorf("got %v, want the alert unexpected_message", p.Err)
	}
}

// However the bytes are cut, only whole session tickets are passed over.
func FuzzTicketSkipper(f *testing.F) {
	f.Add([]byte{4, 0, 0, 2, 24, 24, 4, 0, 0, 0, 4, 0}, uint8(2))
	f.Add([]byte{4, 0, 0, 1, 4, 24, 0, 0, 1, 0}, uint8(0))
	f.Fuzz(func(t *testing.T, data []byte, cut uint8) {
		want := true
		for at := 0; at < len(data) && want; {
			header := append(slices.Clone(data[at:min(at+4, len(data))]), 0, 0, 0)
			want, at = header[0] == 4, at+4+int(header[1])<<16+int(header[2])<<8+int(header[3])
		}
		var skipper ticketSkipper
		got := true
		for part := range slices.Chunk(data, int(cut)+1) {
			got = got && skipper.skip(part)
		}
		if got != want {
			t.Fatalf("skip(%x) = %v", data, got)
		}
	})
}
