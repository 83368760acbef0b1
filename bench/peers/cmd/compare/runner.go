//go:build linux

package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/plait-quic/plait/bench/peers/internal/picoquic"
	"github.com/plait-quic/plait/internal/selfsigned"
)

// runTimeout ends a run that has stalled.
const runTimeout = 5 * time.Minute

// A runner starts the two processes of each run.
type runner struct {
	*options
	cert tls.Certificate
	key  []byte // PKCS #8
}

func newRunner(o *options) (*runner, error) {
	cert, err := selfsigned.New(time.Now())
	if err != nil {
		return nil, err
	}
	key, err := x509.MarshalPKCS8PrivateKey(cert.PrivateKey)
	if err == nil && o.profiles != "" {
		err = os.MkdirAll(o.profiles, 0o777)
	}
	return &runner{o, cert, key}, err
}

func (r *runner) run(ctx context.Context, w workload, stack string, round int) (s sample, err error) {
	ctx, cancel := context.WithTimeout(ctx, runTimeout+r.duration)
	defer cancel()
	if stack == picoquicName {
		return r.runPicoquic(ctx, w.shape)
	}
	j := job{shape: w.shape, Stack: stack, Size: int64(r.size), Duration: r.duration, Cert: r.cert.Certificate[0], Key: r.key}
	if w.shape.WithIdle {
		j.Idle = r.idle
	}
	start := func(role string) (*process, error) {
		if r.profiles != "" && stack == plaitName {
			j.Profile = filepath.Join(r.profiles, fmt.Sprintf("%s-%s-%d.pprof", w.name, role, round+1))
		}
		return startProcess(ctx, role, &j)
	}
	server, err := start("server")
	if err != nil {
		return s, err
	}
	defer server.stop()
	j.Server = server.addr
	client, err := start("client")
	if err != nil {
		return s, err
	}
	defer client.stop()
	// The server's measurement encloses the client's.
	if _, err = server.step(); err != nil {
		return s, err
	}
	if s.client, err = client.step(); err != nil {
		return s, err
	}
	s.server, err = server.step()
	return s, err
}

// A process is a worker, seen from the runner.
type process struct {
	role    string
	cmd     *exec.Cmd
	orders  io.WriteCloser
	reports *json.Decoder
	addr    netip.AddrPort
}

// startProcess returns once the worker is ready.
func startProcess(ctx context.Context, role string, j *job) (*process, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	p := &process{role: role, cmd: exec.CommandContext(ctx, self)}
	p.cmd.Env, p.cmd.Stderr = append(os.Environ(), workerEnv+"=1"), os.Stderr
	if p.orders, err = p.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	stdout, err := p.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	p.reports = json.NewDecoder(stdout)
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	ready, err := p.ask(j)
	if err != nil {
		p.stop()
		return nil, err
	}
	p.addr = ready.Addr
	return p, nil
}

func (p *process) ask(j *job) (r report, err error) {
	if err = json.NewEncoder(p.orders).Encode(j); err == nil {
		err = p.reports.Decode(&r)
	}
	if r.Error != "" {
		err = errors.New(r.Error)
	}
	if err != nil {
		err = fmt.Errorf("%s: %w", p.role, err)
	}
	return r, err
}

// step has the worker take its next step.
func (p *process) step() (usage, error) {
	r, err := p.ask(nil)
	return r.Usage, err
}

func (p *process) stop() {
	// It has nothing to save, and has reported any failure that matters.
	_ = p.cmd.Process.Kill()
	_ = p.cmd.Wait()
}

// runPicoquic counts the CPU time of the whole processes, of which starting
// and the handshake are a few milliseconds.
func (r *runner) runPicoquic(ctx context.Context, sh shape) (s sample, err error) {
	dir, err := os.MkdirTemp("", "picoquic")
	if err != nil {
		return s, err
	}
	defer os.RemoveAll(dir)
	demo := picoquic.Demo{Binary: r.picoquicdemo, Dir: dir}
	// The others' socket buffers, cipher, controller and packet size (here with IP and UDP headers).
	flags := []string{"-B", fmt.Sprint(socketBuffer), "-C", "128", "-G", "cubic", "-m", fmt.Sprint(packetSize + 28)}
	if sh.NoOffload {
		flags = append(flags, "-0")
	}
	clientFlags := flags
	if sh.TwoPaths {
		flags, clientFlags = slices.Concat(flags, []string{"-M"}), slices.Concat(flags, picoquic.SecondPath)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	server, err := demo.Serve(ctx, r.cert, flags...)
	if err != nil {
		return s, err
	}
	client, err := demo.Transfer(ctx, server.Addr, int64(r.size), 0, clientFlags...)
	if err != nil {
		cancel()
		_, _ = server.Wait() // the client's error is the cause
		return s, err
	}
	served, err1 := server.Wait()
	seconds, err2 := client.Number("Connection_duration_sec")
	if _, err := client.Number("Path[1], packets sent"); sh.TwoPaths && err != nil {
		return s, err
	}
	s.client = usage{CPU: client.CPU, Elapsed: time.Duration(seconds * float64(time.Second)), Count: float64(r.size)}
	s.server = usage{CPU: served.CPU}
	return s, errors.Join(err1, err2)
}
