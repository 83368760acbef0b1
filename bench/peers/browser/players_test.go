package browser

import (
	"encoding/base64"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

// openWith returns an empty page of another origin than the relay's, which has
// run a script that imports from the packages in $PLAYERS.
func openWith(t *testing.T, script string) *tab {
	t.Helper()
	dir := os.Getenv("PLAYERS")
	if dir == "" {
		t.Skip("PLAYERS is not set; see the package's documentation")
	}
	bundler := exec.CommandContext(t.Context(), "node_modules/.bin/esbuild", "--bundle", "--format=esm", "--log-level=error")
	if *watchDraft != "16" { // @moq/watch brings an older @moq/net, which gets more of the later drafts wrong
		bundler.Args = append(bundler.Args, "--alias:@moq/net=@moq/net")
	}
	bundler.Dir, bundler.Stdin, bundler.Stderr = dir, strings.NewReader(script), os.Stderr
	bundle, err := bundler.Output()
	must(t, err)
	mux := http.NewServeMux()
	mux.HandleFunc("/{$}", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `<!doctype html><body><script type="module" src="bundle.js"></script>`) // a failure shows in the browser
	})
	mux.HandleFunc("/bundle.js", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/javascript")
		_, _ = w.Write(bundle) // likewise
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	b := open(t, server.URL)
	b.foreign = true
	b.await("globalThis.run")
	b.do(chromedp.MouseClickXY(1, 1)) // to be allowed sound
	return b
}

// run calls the script's function with what it needs to reach a relay.
func (b *tab) run(r relay, args ...string) {
	b.t.Helper()
	evaluate[chromedp.Void](b, fmt.Sprintf("run(%q, %q, ...(%s ?? []))", "https://"+r.quic+"/", r.page+"certificate.sha256", js(args)))
}

// startLateBroadcast returns a relay whose broadcast has been playing for a while, and a token for it.
func startLateBroadcast(t *testing.T) (relay, string) {
	t.Helper()
	public, issue := newIssuer(t)
	r, token := startRelay(t, "--token-key", public), issue("--publish", "live", "--subscribe", "live")
	r.publish("live/cam", camera, "--token", token)
	open(t, r.page+watchCam+"&token="+token).awaitPlaying()
	return r, token
}

func TestShakaPlays(t *testing.T) {
	begin(t)
	b := openWith(t, `
		import shaka from "shaka-player/dist/shaka-player.experimental.js";
		globalThis.run = async (url, fingerprintUri, authorizationToken) => {
			document.body.innerHTML = "<video id=video autoplay></video>";
			const player = new shaka.Player();
			await player.attach(video);
			player.configure({manifest: {msf: {fingerprintUri, authorizationToken, namespaces: ["live", "cam"]}}});
			await player.load(url, undefined, "application/msf");
		};`)
	r, token := startLateBroadcast(t)
	b.run(r, token)
	b.awaitGrowth(decodedFrames)
	b.awaitGrowth(decodedAudio)
	b.awaitGrowth("video.currentTime")
	b.screenshot("playing")
}

// moqOptions is JavaScript for how @moq/net is to connect.
const moqOptions = `
	const options = async (fingerprint, protocol) => ({
		protocols: [protocol], serverCertificateHashes: [{value: await (await fetch(fingerprint)).text()}],
	});`

// From draft 17 on, @moq/net 0.3.4 expects a length before LARGEST_OBJECT that the drafts do not have.
var watchDraft = flag.String("watch-draft", "16", "the draft that @moq/watch offers")

func TestMoqWatchPlays(t *testing.T) {
	begin(t)
	b := openWith(t, `import "@moq/watch/element";`+moqOptions+`
		globalThis.run = async (url, fingerprint, protocol, token) => {
			document.body.innerHTML = "<moq-watch id=watch name=live/cam catalog-format=msf><canvas></canvas></moq-watch>";
			watch.connection.webtransport = await options(fingerprint, protocol);
			watch.connection.websocket = {enabled: false};
			watch.url = url + "?token=" + token;
		};`)
	r, token := startLateBroadcast(t)
	b.run(r, "moqt-"+*watchDraft, token)
	b.awaitGrowth("watch.video.out.stats.peek()?.frameCount")
	b.awaitGrowth("watch.video.out.timestamp.peek()")
	b.awaitGrowth("watch.audio.out.stats.peek()?.bytesReceived")
	b.screenshot("playing")
}

// publishIVF sends the frames of an IVF file of VP8, at 15 a second. It writes to a
// track only after answering SUBSCRIBE, so that the answer has no LARGEST_OBJECT.
const publishIVF = `import * as Moq from "@moq/net";` + moqOptions + `
	const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
	globalThis.run = async (url, fingerprint, protocol, base64) => {
		const connection = await Moq.Connection.connect(new URL(url), {webtransport: await options(fingerprint, protocol), websocket: {enabled: false}});
		const broadcast = new Moq.Broadcast.Producer();
		connection.publish(Moq.Path.from("live/cam"), broadcast);
		const accept = async () => {
			const track = (await broadcast.requested()).accept({timescale: 15, latencyMax: 1e6});
			await pause(0);
			return track;
		};
		const catalog = await accept();
		catalog.writeJson({version: "draft-01", tracks: [{name: "video", role: "video", packaging: "loc", codec: "vp8", timescale: 15, width: 320, height: 180}]});
		const video = await accept();
		const file = Uint8Array.fromBase64(base64), view = new DataView(file.buffer);
		let group;
		for (let at = 32; at < file.length; await pause(50)) {
			const timestamp = new Moq.Time.Timestamp(view.getUint32(at + 4, true), 15);
			const payload = file.subarray(at + 12, (at += 12 + view.getUint32(at, true)));
			if (payload[0] % 2 === 0) {
				group?.close();
				group = video.appendGroup();
			}
			group.writeFrame({payload, timestamp});
		}
		group.close();
		await pause(500);
		video.close();
		catalog.close();
	};`

func TestMoqNetPublishesToSub(t *testing.T) {
	begin(t)
	for _, draft := range []string{"16", "18", "19"} {
		t.Run(draft, func(t *testing.T) {
			b := openWith(t, publishIVF)
			input, copied := filepath.Join(t.TempDir(), "input.ivf"), filepath.Join(t.TempDir(), "copy.ivf")
			output(t, "ffmpeg", append(strings.Fields(picture+"-t 2 -c:v libvpx -deadline realtime -g 10"), input)...)
			file, err := os.ReadFile(input)
			must(t, err)

			r := startRelay(t)
			sub := start(t, nil, nil, plait, "sub", "moqt://"+r.quic, "--insecure", "--namespace", "live/cam", "--output", copied)
			b.run(r, "moqt-"+draft, base64.StdEncoding.EncodeToString(file))
			defer time.AfterFunc(patience, func() { _ = sub.cmd.Process.Kill() }).Stop()
			must(t, sub.cmd.Wait())
			decode := func(file string) string { return output(t, "ffmpeg", "-i", file, "-f", "framemd5", "-") }
			if got, want := decode(copied), decode(input); got != want {
				t.Errorf("the copy decodes to\n%s\nand the input to\n%s", got, want)
			}
		})
	}
}
