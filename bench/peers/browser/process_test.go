package browser

import (
	"context"
	"crypto/tls"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/plait-quic/plait/moqt"
)

// A process is killed when its test ends.
type process struct {
	t      *testing.T
	cmd    *exec.Cmd
	stderr string // a file's name
}

func start(t *testing.T, stdin io.Reader, stdout io.Writer, name string, args ...string) *process {
	t.Helper()
	stderr, err := os.Create(filepath.Join(t.TempDir(), "stderr"))
	must(t, err)
	defer stderr.Close()
	p := &process{t, exec.Command(name, args...), stderr.Name()}
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = stdin, stdout, stderr
	must(t, p.cmd.Start())
	t.Cleanup(func() {
		if p.end(os.Kill); t.Failed() {
			t.Logf("%v:\n%s", p.cmd, p.log())
		}
	})
	return p
}

// end signals the process, and waits for it.
func (p *process) end(signal os.Signal) {
	_ = p.cmd.Process.Signal(signal) // it may have ended
	_ = p.cmd.Wait()                 // the page is what is judged
}

func (p *process) log() string {
	text, _ := os.ReadFile(p.stderr) // start made it
	return string(text)
}

// await returns the last group of a pattern, once that is in the log.
func (p *process) await(pattern string) string {
	p.t.Helper()
	re := regexp.MustCompile(pattern)
	var match []string
	if !eventually(func() bool { match = re.FindStringSubmatch(p.log()); return match != nil }) {
		p.t.Fatalf("%v logged no %q", p.cmd, pattern)
	}
	return match[len(match)-1]
}

// output runs a command to its end.
func output(t *testing.T, name string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), name, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s", cmd, err, &stderr)
	}
	return strings.TrimSpace(string(out))
}

type relay struct {
	*process
	quic string // an address
	page string // a URL
}

func startRelay(t *testing.T, flags ...string) relay {
	t.Helper()
	return startRelayAt(t, "127.0.0.1:0", flags...)
}

func startRelayAt(t *testing.T, address string, flags ...string) relay {
	t.Helper()
	r := relay{process: start(t, nil, nil, plait, append([]string{"relay", "--listen", address, "--http", address, "--log-level", "debug"}, flags...)...)}
	r.quic, r.page = r.await(`moqt://([\d.:]+)\s`), r.await(`http=(http://[\d.:]+)\s`)+"/"
	return r
}

// ffmpeg's options. The picture's clock shows in screenshots.
const (
	picture = "-re -f lavfi -i testsrc2=s=320x180:r=15 "
	tone    = "-re -f lavfi -i sine=r=48000 "
	h264    = "-c:v libx264 -preset ultrafast -tune zerolatency -pix_fmt yuv420p -g 15 "
	cmaf    = "-f mp4 -movflags cmaf+frag_every_frame"
	camera  = picture + tone + h264 + "-c:a aac " + cmaf
)

// A broadcast is ffmpeg, piped into plait pub.
type broadcast struct{ encoder, publisher *process }

func (r relay) publish(namespace, options string, flags ...string) broadcast {
	r.t.Helper()
	read, write, err := os.Pipe()
	must(r.t, err)
	defer read.Close()
	defer write.Close()
	return broadcast{
		start(r.t, nil, write, "ffmpeg", strings.Fields("-v error -nostdin "+options+" -")...),
		start(r.t, read, nil, plait, append([]string{"pub", "moqt://" + r.quic, "--insecure", "--namespace", namespace, "--input", "-", "--reconnect", "1h"}, flags...)...),
	}
}

// dial returns a client, for publishing what plait pub would not.
func (r relay) dial() *moqt.Client {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.t.Context(), patience)
	defer cancel()
	c, err := moqt.Dial(ctx, "moqt://"+r.quic, &tls.Config{InsecureSkipVerify: true}, nil)
	must(r.t, err)
	r.t.Cleanup(func() { c.Close() })
	return c
}
