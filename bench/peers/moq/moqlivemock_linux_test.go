package moq

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/plait-quic/plait/internal/mediatest"
	"github.com/plait-quic/plait/moqt"
)

func TestMoqlivemocksInteropClient(t *testing.T) {
	client := peer(t, "MOQLIVEMOCK", "mlmtest")
	wantSixCases(launch(t, client, "-draft 16 -tls-disable-verify -r", url(startRelay(t))))
}

func TestMoqlivemockPlaysPlaitsBroadcast(t *testing.T) {
	t.Parallel()
	mlmsub := peer(t, "MOQLIVEMOCK", "mlmsub")
	port, clip := startRelay(t), mediatest.Clip{Frames: 90, GOP: 15, Size: 3000}
	launch(t, plait, "pub --insecure --namespace cam "+url(port)+" --input", save(t, clip.MP4(mediatest.Layout{Frames: 1}))).await(`waiting`)
	// Its FETCH has draft 14's layout, so it must subscribe to the catalog.
	output := launch(t, mlmsub, "-draft 16 -catalog-mode subscribe -namespace cam -videoname video -audioname audio -videoout v.mp4 -audioout a.mp4 -duration 5 -addr 127.0.0.1:"+port)
	output.await(`end of RunWithConn`)
	for name, track := range map[string]int{"v.mp4": mediatest.VideoTrack, "a.mp4": mediatest.AudioTrack} {
		received := output.file(name)
		for i, sample := range clip.Samples(track) {
			if !bytes.Contains(received, sample.Data) {
				t.Fatalf("%s lacks sample %d", name, i)
			}
		}
	}
}

// moqlivemock's publisher is a server, so the relay has it for its upstream.
func TestMoqlivemockPublishes(t *testing.T) {
	t.Parallel()
	mlmpub, assets, origin := peer(t, "MOQLIVEMOCK", "mlmpub"), peer(t, "MOQLIVEMOCK", "assets", "test10s"), freePort(t)
	source, err := os.ReadFile(filepath.Join(assets, "video_400kbps_avc.mp4"))
	if err != nil {
		t.Fatal(err)
	}
	launch(t, mlmpub, "-addr 127.0.0.1:"+origin+" -asset", assets).await(`Starting MoQ server`)
	port := startRelay(t, "--upstream", url(origin), "--insecure")

	ctx, client := dial(t, port)
	video, err := client.Subscribe(ctx, moqt.FullName{Namespace: moqt.Namespace{"cmsf/clear"}, Name: "video_400kbps_avc"}, moqt.SubscribeOptions{})
	if err != nil {
		t.Fatal(err)
	}
	for range 50 {
		o, err := video.Read(ctx)
		if err != nil || len(o.Payload) == 0 {
			t.Fatalf("got %+v, %v", o, err)
		}
		if frameEnd := o.Payload[max(len(o.Payload)-16, 0):]; !bytes.Contains(source, frameEnd) {
			t.Fatalf("a frame ends with %x, which the asset lacks", frameEnd)
		}
	}
}
