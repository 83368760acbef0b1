package moq

import (
	"bytes"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

const patience = 15 * time.Second

// A program runs in a directory of its own until its test ends.
type program struct {
	t      *testing.T
	cmd    *exec.Cmd
	exited chan struct{}

	mu     sync.Mutex
	output bytes.Buffer
}

// launch starts a program, whose arguments need no quotes unless they come one by one.
func launch(t *testing.T, path, words string, args ...string) *program {
	t.Helper()
	p := &program{t: t, cmd: exec.CommandContext(t.Context(), path, append(strings.Fields(words), args...)...), exited: make(chan struct{})}
	p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr = t.TempDir(), p, p
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := p.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		defer close(p.exited)
		_ = p.cmd.Wait() // succeed judges the status, where it matters
	}()
	t.Cleanup(func() {
		if <-p.exited; t.Failed() {
			t.Logf("%v:\n%.6000s", p.cmd, p)
		}
	})
	return p
}

func (p *program) Write(b []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.Write(b)
}

// String returns both outputs so far.
func (p *program) String() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.String()
}

// await returns the first match of a pattern in the output, once there is one.
func (p *program) await(pattern string) (match string) {
	p.t.Helper()
	re := regexp.MustCompile(pattern)
	for end := time.Now().Add(patience); match == ""; time.Sleep(20 * time.Millisecond) {
		if match = re.FindString(p.String()); match == "" && time.Now().After(end) {
			p.t.Fatalf("%s printed no %q", filepath.Base(p.cmd.Path), pattern)
		}
	}
	return match
}

// succeed waits for the program to exit with 0.
func (p *program) succeed() *program {
	p.t.Helper()
	select {
	case <-p.exited:
		if !p.cmd.ProcessState.Success() {
			p.t.Fatalf("%v: %v", p.cmd, p.cmd.ProcessState)
		}
	case <-time.After(patience):
		p.t.Fatalf("%v is still running", p.cmd)
	}
	return p
}

// file returns one that the program wrote.
func (p *program) file(name string) []byte {
	p.t.Helper()
	data, err := os.ReadFile(filepath.Join(p.cmd.Dir, name))
	if err != nil {
		p.t.Fatal(err)
	}
	return data
}

func save(t *testing.T, data []byte) string {
	t.Helper()
	name := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(name, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return name
}

// startRelay returns the port of a new Plait relay.
func startRelay(t *testing.T, flags ...string) string {
	t.Helper()
	listening := launch(t, plait, "relay --listen 127.0.0.1:0", flags...).await(`listening.*moqt://127.0.0.1:\d+`)
	return listening[strings.LastIndexByte(listening, ':')+1:]
}

func url(port string) string { return "moqt://127.0.0.1:" + port }

// freePort is for programs that cannot say which port the system gave them.
func freePort(t *testing.T) string {
	t.Helper()
	socket, err := net.ListenUDP("udp", nil)
	if err != nil {
		t.Fatal(err)
	}
	defer socket.Close()
	return strconv.Itoa(socket.LocalAddr().(*net.UDPAddr).Port)
}

// wantSixCases checks the report of one of the interop runner's clients.
func wantSixCases(client *program) {
	client.t.Helper()
	if passed := regexp.MustCompile(`(?m)^ok \d - [a-z-]+$`).FindAllString(client.succeed().String(), -1); len(passed) != 6 {
		client.t.Errorf("only these passed: %q", passed)
	}
}
