package browser

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/plait-quic/plait/bench/peers/internal/loopback"
)

const watchCam = "#watch=live/cam"

func TestALiveBroadcastIsListedAndPlays(t *testing.T) {
	begin(t)
	r := startRelay(t)
	b := open(t, strings.Replace(r.page, "127.0.0.1", "localhost", 1))
	b.awaitNotice("Choose a broadcast")
	b.screenshot("empty")
	r.publish("live/cam", camera)
	b.awaitList("live/cam")

	// The keyboard passes the title and the token's button on its way.
	b.do(chromedp.KeyEvent(kb.Tab + kb.Tab + kb.Tab + kb.Enter))
	b.awaitPlaying()
	b.awaitGrowth(decodedAudio)
	b.await(`location.hash === "` + watchCam + `" && video.videoWidth === 320 && !video.muted`)
	b.await(`video.buffered.end(video.buffered.length - 1) - video.currentTime < 4`)
	b.screenshot("playing")
}

func TestALateViewerStartsAtTheNewestKeyframe(t *testing.T) {
	begin(t)
	r := startRelay(t)
	// No keyframe follows the one at 1 s, so only a fetch can bring a picture.
	r.publish("live/cam", picture+tone+h264+"-g 100000 -sc_threshold 0 -force_key_frames 0,1 -c:a aac "+cmaf)
	b := open(t, r.page+watchCam)
	b.await("video.buffered.length > 0 && video.buffered.end(video.buffered.length - 1) > 2")

	b.do(chromedp.Reload())
	b.awaitPlaying()
	b.await("video.buffered.start(0) > 0.9")
}

func TestSoundTakesAClickOnAnUntouchedPage(t *testing.T) {
	begin(t)
	r := startRelay(t)
	r.publish("live/cam", camera)
	b := open(t, r.page+watchCam)
	b.await("video.muted && !video.paused && !unmute.hidden")
	b.screenshot("muted")
	b.do(chromedp.Click("#unmute"))
	b.await("!video.muted && !video.paused")
}

func TestOtherCodecsPlay(t *testing.T) {
	begin(t)
	const layered = "-deadline realtime -cpu-used 8 -lag-in-frames 0 -error-resilient 1 -g 16 -keyint_min 16 -b:v 200k -ts-parameters " +
		"ts_number_layers=3:ts_target_bitrate=80,120,200:ts_rate_decimator=4,2,1:ts_periodicity=4:ts_layer_id=0,2,1,2:ts_layering_mode=3 -f ivf"
	for name, c := range map[string]struct {
		options, counter string
		flags            []string
	}{
		"VP8 in layers":     {picture + "-c:v libvpx " + layered, decodedFrames, []string{"--layers", "0,2,1,2"}},
		"VP9 in layers":     {picture + "-c:v libvpx-vp9 " + layered, decodedFrames, []string{"--layers", "0,2,1,2"}},
		"B-frames and Opus": {picture + tone + "-c:v libx264 -preset ultrafast -bf 2 -g 15 -pix_fmt yuv420p -c:a libopus " + cmaf, decodedFrames, nil},
		"audio alone":       {tone + "-c:a aac " + cmaf, decodedAudio, nil},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := startRelay(t)
			r.publish("live/cam", c.options, c.flags...)
			b := open(t, r.page+watchCam, recordNotices)
			b.await("video.currentTime > 2") // past a group's end
			b.awaitGrowth(c.counter)
			b.await(`![...notices].join().includes("decoded")`)
		})
	}
}

func TestARecordingPlaysToItsEnd(t *testing.T) {
	begin(t)
	r := startRelay(t)
	file := filepath.Join(t.TempDir(), "clip.mp4")
	output(t, "ffmpeg", append(strings.Fields(strings.ReplaceAll(camera, "-re ", "")+" -t 2"), file)...)
	b := open(t, r.page+watchCam)
	b.awaitNotice("Waiting for the broadcast")
	start(t, nil, nil, plait, "pub", "moqt://"+r.quic, "--insecure", "--namespace", "live/cam", "--input", file)
	b.awaitNotice("The broadcast has ended")
	b.await("video.ended && video.currentTime > 1.9 && " + decodedFrames + " > 0")
	b.awaitList()
	b.screenshot("ended")

	r.publish("live/cam", camera)
	b.awaitPlaying()
}

func TestOldMediaIsLetGo(t *testing.T) {
	begin(t)
	r := startRelay(t)
	b := open(t, r.page+watchCam)
	r.publish("live/cam", strings.ReplaceAll(picture, "-re", "-readrate 10")+h264+cmaf)
	b.await(`stage.dataset.mood === "playing"`)
	// Browsers remove what has been played by themselves, but only that.
	evaluate[chromedp.Void](b, "video.pause(); globalThis.paused = video.buffered.end(video.buffered.length - 1)")
	b.await("video.buffered.start(0) > paused + 5 && video.buffered.end(video.buffered.length - 1) - video.buffered.start(0) < 15")

	evaluate[chromedp.Void](b, "void video.play().catch(() => {})")
	b.await("video.currentTime > paused + 15")
	b.awaitPlaying()
}

func TestVideoOutlastsItsAudio(t *testing.T) {
	begin(t)
	r := startRelay(t)
	b := open(t, r.page+watchCam)
	r.publish("live/cam", picture+"-t 1 "+tone+h264+"-c:a aac -max_interleave_delta 100000 "+cmaf)
	b.await(`remark.innerText.includes("The audio has stopped") && video.currentTime > 3`)
	b.awaitPlaying()
}

func TestPlayingGoesOnWhenThePublisherIsKilledAndRestarted(t *testing.T) {
	begin(t)
	r := startRelay(t)
	old := r.publish("live/cam", camera)
	b := open(t, r.page+watchCam, recordNotices)
	b.awaitPlaying()
	old.publisher.end(os.Kill)
	b.awaitPastNotice("Nothing is arriving")
	r.publish("live/cam", strings.Replace(camera, "320x180", "256x144", 1))
	b.await("video.videoWidth === 256")
	b.awaitPlaying()
}

func TestPlayingGoesOnWhenTheRelayIsRestarted(t *testing.T) {
	begin(t)
	for notice, signal := range map[string]os.Signal{"The relay is shutting down": syscall.SIGTERM, "The relay is gone": os.Kill} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			address := loopback.SteadyAddress(t)
			r := startRelayAt(t, address, "--drain-timeout", patience.String())
			r.publish("live/cam", camera)
			b := open(t, r.page+watchCam, recordNotices)
			b.awaitPlaying()
			must(t, r.cmd.Process.Signal(signal))
			b.awaitPastNotice(notice)
			r.end(os.Interrupt)
			b.awaitList()
			b.screenshot("gone")

			startRelayAt(t, address) // with another certificate
			b.awaitList("live/cam")
			b.awaitPlaying()
		})
	}
}
