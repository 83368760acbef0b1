package moq

import (
	"bytes"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"os"
	"testing"
	"time"

	"github.com/plait-quic/plait/internal/mediatest"
	"github.com/plait-quic/plait/internal/selfsigned"
)

// startLAPS returns the URL of a new LAPS relay.
func startLAPS(t *testing.T) string {
	t.Helper()
	laps := peer(t, "LAPS")
	cert, err := selfsigned.New(time.Now(), "127.0.0.1")
	if err != nil {
		t.Fatal(err)
	}
	key, err := x509.MarshalPKCS8PrivateKey(cert.PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	port := freePort(t)
	launch(t, laps, "--port "+port+" --peer_port "+freePort(t),
		"--cert", save(t, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Certificate[0]})),
		"--key", save(t, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
	).await(`Starting server.*` + port)
	return url(port)
}

// LAPS accepts a subscription to any track, so subscribe-error must say so.
func TestInteropClientAgainstLAPS(t *testing.T) {
	client := launch(t, plait, "interop --insecure --relay", startLAPS(t))
	client.await(`not ok 4 - subscribe-error\n(  .*\n)*  received: "SUBSCRIBE_OK"`)
	client.await(`1 of 6 cases failed`)
}

func TestBroadcastThroughLAPS(t *testing.T) {
	relay, clip := startLAPS(t), mediatest.Clip{Frames: 60, GOP: 15, Size: 3000}.IVF("VP80")
	pub := launch(t, plait, "pub --insecure --namespace live/cam "+relay+" --input", save(t, clip))
	pub.await(`waiting`)
	sub := launch(t, plait, "sub --insecure --namespace live/cam --output copy.ivf "+relay)
	pub.succeed()
	select {
	case <-sub.exited:
	case <-time.After(6 * time.Second):
		t.Log("interrupting sub, which has not heard of the end: LAPS passes no PUBLISH_DONE on")
		_ = sub.cmd.Process.Signal(os.Interrupt) // it may have just exited
	}
	if got := sub.succeed().file("copy.ivf"); !bytes.Equal(got, clip) {
		t.Errorf("the copy has %d bytes that are not the clip's %d", len(got), len(clip))
	}
}

func TestBenchThroughLAPS(t *testing.T) {
	for _, load := range []string{"audio --subscribers 6", "audio-video --subscribers 6", "meeting --meetings 2 --size 3"} {
		t.Run(load, func(t *testing.T) {
			relay := startLAPS(t)
			bench := launch(t, plait, "bench "+load+" --insecure --json --start-delay 1s --duration 6s --relay "+relay)
			var report struct {
				Tracks []struct {
					Received int `json:"objects_received"`
					Lost     int `json:"lost_objects"`
				}
			}
			if err := json.Unmarshal([]byte(bench.succeed().await(`(?ms)^\{.*^\}`)), &report); err != nil || len(report.Tracks) == 0 {
				t.Fatalf("no tracks: %v", err)
			}
			for _, track := range report.Tracks {
				if track.Received < 6*180 || track.Lost != 0 {
					t.Errorf("got %+v", track)
				}
			}
		})
	}
}
