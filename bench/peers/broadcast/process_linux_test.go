package broadcast

import (
	"bytes"
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

// A process is killed when its test ends, or has run for a minute.
type process struct {
	t      *testing.T
	cmd    *exec.Cmd
	stdout bytes.Buffer
	stderr string // a file's name
}

func start(t *testing.T, stdin io.Reader, name string, args ...string) *process {
	t.Helper()
	return startWith(t, stdin, nil, name, args...)
}

// startPiped returns a process and the other end of its standard output.
func startPiped(t *testing.T, name string, args ...string) (*process, *os.File) {
	t.Helper()
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer w.Close()
	t.Cleanup(func() { r.Close() })
	return startWith(t, nil, w, name, args...), r
}

func startWith(t *testing.T, stdin io.Reader, stdout *os.File, name string, args ...string) *process {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	p := &process{t: t, cmd: exec.CommandContext(ctx, name, args...), stderr: filepath.Join(t.TempDir(), "stderr")}
	stderr, err := os.Create(p.stderr)
	if err != nil {
		t.Fatal(err)
	}
	defer stderr.Close()
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = stdin, &p.stdout, stderr
	if stdout != nil {
		p.cmd.Stdout = stdout
	}
	t.Cleanup(func() {
		cancel()
		_ = p.cmd.Wait() // it has been judged, if it matters
	})
	if err := p.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	return p
}

func (p *process) log() string {
	text, _ := os.ReadFile(p.stderr) // start made it
	return string(text)
}

// await returns the first match of a pattern in standard error, once there is one.
func (p *process) await(pattern string) string {
	p.t.Helper()
	re := regexp.MustCompile(pattern)
	if !eventually(func() bool { return re.MatchString(p.log()) }) {
		p.t.Fatalf("%v logged no %q:\n%s", p.cmd, pattern, p.log())
	}
	return re.FindString(p.log())
}

// eventually polls for what another process does, for up to 20 s.
func eventually(happened func() bool) bool {
	for range 2000 {
		if happened() {
			return true
		}
		time.Sleep(10 * time.Millisecond)
	}
	return false
}

// wait returns standard output.
func (p *process) wait(status int) []byte {
	p.t.Helper()
	if err := p.cmd.Wait(); p.cmd.ProcessState.ExitCode() != status {
		p.t.Fatalf("%v: %v, want status %d:\n%s", p.cmd, err, status, p.log())
	}
	return p.stdout.Bytes()
}

// ffmpeg takes its arguments as one line, which has no quotes, and then a last one.
func ffmpeg(t *testing.T, line, last string) *process {
	t.Helper()
	return start(t, nil, "ffmpeg", append(strings.Fields("-v error "+line), last)...)
}

// decode returns the time and the hash of each decoded frame.
func decode(t *testing.T, file string, options ...string) string {
	t.Helper()
	p := start(t, nil, "ffmpeg", slices.Concat([]string{"-v", "error", "-i", file}, options, []string{"-f", "framemd5", "-"})...)
	hashes := string(p.wait(0))
	if p.log() != "" {
		t.Errorf("decoding %s:\n%s", file, p.log())
	}
	return hashes
}
