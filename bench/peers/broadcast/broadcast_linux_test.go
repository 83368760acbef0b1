package broadcast

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

const (
	frames = 60
	video  = "-f lavfi -i testsrc2=s=640x360:r=30 "
	h264   = video + "-f lavfi -i sine=r=48000 -t 2 -c:v libx264 -preset veryfast -bf 2 -g 20 -pix_fmt yuv420p -c:a aac -f mp4 "
	vpx    = video + "-t 2 -deadline realtime -cpu-used 8 -lag-in-frames 0 -error-resilient 1 -g 20 -keyint_min 20 -b:v 800k -ts-parameters " +
		"ts_number_layers=3:ts_target_bitrate=320,480,800:ts_rate_decimator=4,2,1:ts_periodicity=4:ts_layer_id=0,2,1,2:ts_layering_mode=3 -f ivf "
	cmaf = h264 + "-movflags cmaf+frag_every_frame"
)

var plait string // the binary

func TestMain(m *testing.M) {
	if _, err := exec.LookPath("ffmpeg"); err != nil && os.Getenv("CI") == "" {
		fmt.Println("skipped:", err)
		return
	}
	dir, err := os.MkdirTemp("", "plait")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	plait = filepath.Join(dir, "plait")
	build := exec.Command("go", "build", "-o", plait, "./cmd/plait")
	build.Dir, build.Stderr = "../../..", os.Stderr
	if err := build.Run(); err != nil {
		panic(err)
	}
	m.Run()
}

type relay struct {
	*process
	url, fingerprint string
}

func startRelay(t *testing.T) relay {
	t.Helper()
	p := start(t, nil, plait, "relay", "--listen", "127.0.0.1:0")
	return relay{p, p.await(`moqt://\S+`), p.await(`[0-9a-f]{64}`)}
}

func (r relay) client(stdin io.Reader, args ...string) *process {
	r.t.Helper()
	return start(r.t, stdin, plait, r.args(args...)...)
}

func (r relay) args(args ...string) []string {
	return append(args, r.url, "--fingerprint", r.fingerprint, "--namespace", "live/cam")
}

func encode(t *testing.T, options string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "input")
	ffmpeg(t, options, file).wait(0)
	return file
}

func write(t *testing.T, data []byte) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(file, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

func wantSameFrames(t *testing.T, input, output string) {
	t.Helper()
	want, got := decode(t, input), decode(t, output)
	if n := strings.Count(want, "\n0,"); n < frames || got != want {
		t.Errorf("the input has %d video frames:\n%s\nand the output:\n%s", n, want, got)
	}
}

func TestRulesSteerVideoOverTwoPaths(t *testing.T) {
	for _, tt := range []struct{ name, options, layers string }{
		{"H.264", cmaf, "0"},
		{"VP8", vpx + "-c:v libvpx", "0,2,1,2"},
		{"VP9", vpx + "-c:v libvpx-vp9", "0,2,1,2"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			t.Parallel()
			input, relay := encode(t, tt.options), startRelay(t)
			for class, local := range map[string]string{"free": "127.0.0.2", "metered": "127.0.0.3"} {
				output := filepath.Join(t.TempDir(), "output")
				rules := write(t, fmt.Appendf(nil, "[[rule]]\nprefer = { cost_class = %q }\n", class))
				sub := relay.client(nil, "sub", "--output", output, "--json", "--rules", rules,
					"--path", "127.0.0.2,cost_class=free", "--path", "127.0.0.3,cost_class=metered")
				relay.client(nil, "pub", "--input", input, "--layers", tt.layers).wait(0)
				share := shareOf(t, local, sub.wait(0))
				if t.Logf("preferring %s: %.1f%% of the bytes", local, 100*share); share <= 0.8 {
					t.Fail()
				}
				wantSameFrames(t, input, output)
			}
		})
	}
}

func shareOf(t *testing.T, local string, document []byte) float64 {
	t.Helper()
	var report struct {
		Paths []struct {
			Local string
			Bytes float64
		}
	}
	if err := json.Unmarshal(document, &report); err != nil || len(report.Paths) != 2 {
		t.Fatalf("%s: %v", document, err)
	}
	var part, total float64
	for _, path := range report.Paths {
		if total += path.Bytes; path.Local == local {
			part += path.Bytes
		}
	}
	return part / total
}

// The command that an error suggests, pasted into a shell, makes a file that plays.
func TestSuggestedCommandsMend(t *testing.T) {
	cut := func(t *testing.T, options string) string {
		data, err := os.ReadFile(encode(t, options))
		if err != nil {
			t.Fatal(err)
		}
		return write(t, data[:len(data)/3])
	}
	for name, bad := range map[string]func(*testing.T) string{
		"PCM":            func(t *testing.T) string { return encode(t, h264+"-t 0.5 -c:a pcm_s16le -f mov") },
		"truncated file": func(t *testing.T) string { return cut(t, h264+"-movflags faststart") },
		"Matroska":       func(t *testing.T) string { return encode(t, h264+"-t 0.5 -f matroska") },
		"truncated MP4":  func(t *testing.T) string { return cut(t, cmaf) },
		"truncated IVF":  func(t *testing.T) string { return cut(t, vpx+"-c:v libvpx") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			relay, dir := startRelay(t), t.TempDir()
			pub := relay.client(nil, "pub", "--input", bad(t))
			pub.wait(2)
			command := pub.await(`ffmpeg .*`)
			start(t, nil, "sh", "-c", `cd "$0" && `+command, dir).wait(0)

			sub := relay.client(nil, "sub", "--output", "-")
			mended := filepath.Join(dir, command[strings.LastIndex(command, " ")+1:])
			relay.client(nil, "pub", "--input", mended).wait(0)
			if output := sub.wait(0); len(output) < 10_000 {
				t.Errorf("%d bytes arrive", len(output))
			}
		})
	}
}

func TestSilentRelayIsNamed(t *testing.T) {
	t.Parallel()
	silent, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	addr := silent.LocalAddr().String()
	sub := start(t, nil, plait, "sub", "moqt://"+addr, "--namespace", "a", "--output", "-")
	if sub.wait(1); !strings.Contains(sub.log(), addr+" is unreachable") || strings.Count(sub.log(), "\n") != 1 {
		t.Error(sub.log())
	}
}

func TestInterruptKeepsWhatWasWritten(t *testing.T) {
	t.Parallel()
	input, relay := encode(t, cmaf+" -t 20 -s 160x90"), startRelay(t)
	output := filepath.Join(t.TempDir(), "output")
	sub, pub := relay.client(nil, "sub", "--output", output), relay.client(nil, "pub", "--input", input)
	awaitSize(t, output, 20_000)
	for _, p := range []*process{sub, pub, relay.process} {
		if err := p.cmd.Process.Signal(syscall.SIGTERM); err != nil {
			t.Fatal(err)
		}
		p.wait(0)
	}
	if n := strings.Count(decode(t, output), "\n0,"); n == 0 || n >= 600 {
		t.Errorf("%d of 600 frames are kept", n)
	}
}

func awaitSize(t *testing.T, file string, size int64) {
	t.Helper()
	if !eventually(func() bool { info, err := os.Stat(file); return err == nil && info.Size() >= size }) {
		t.Fatalf("%s stays under %d bytes", file, size)
	}
}
