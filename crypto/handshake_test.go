package crypto

import (
	"crypto/tls"
	"errors"
	"slices"
	"testing"

	"github.com/plait-quic/plait/packet"
)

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
