// Package picoquic runs picoquicdemo as a perf client or server.
package picoquic

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"time"
)

// Env is the environment variable that holds the path of picoquicdemo.
const Env = "PICOQUICDEMO"

// SecondPath are the flags with which a client adds a path from 127.0.0.2, on
// the first interface, which is loopback. A server needs only -M.
var SecondPath = []string{"-M", "-A", "127.0.0.2/1"}

// A Demo is the program and a directory for the files that it reads and leaves.
type Demo struct{ Binary, Dir string }

// An Outcome is what a process did.
type Outcome struct {
	Output string
	CPU    time.Duration
}

// Number returns the figure after a label such as "Download_bytes".
func (o Outcome) Number(label string) (float64, error) {
	match := regexp.MustCompile(regexp.QuoteMeta(label) + `: ([0-9.]+)`).FindStringSubmatch(o.Output)
	if match == nil {
		return 0, fmt.Errorf("picoquicdemo printed no %s:\n%s", label, o.Output)
	}
	return strconv.ParseFloat(match[1], 64)
}

type process struct {
	cmd    *exec.Cmd
	output bytes.Buffer
}

func (d Demo) start(ctx context.Context, args []string) (*process, error) {
	binary, err := exec.LookPath(d.Binary)
	if err == nil {
		binary, err = filepath.Abs(binary) // it runs in another directory
	}
	if err != nil {
		return nil, err
	}
	p := &process{cmd: exec.CommandContext(ctx, binary, args...)}
	p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr = d.Dir, &p.output, &p.output
	return p, p.cmd.Start()
}

// Wait waits for the process to end.
func (p *process) Wait() (Outcome, error) {
	err := p.cmd.Wait()
	if err != nil {
		err = fmt.Errorf("picoquicdemo: %w:\n%s", err, &p.output)
	}
	state := p.cmd.ProcessState
	if state == nil {
		return Outcome{}, err
	}
	return Outcome{p.output.String(), state.UserTime() + state.SystemTime()}, err
}

// Transfer runs a client for one request, whose upload counts its 8-byte
// header, and checks that the whole answer came.
func (d Demo) Transfer(ctx context.Context, server netip.AddrPort, download, upload int64, flags ...string) (Outcome, error) {
	args := append([]string{"-n", "localhost", "-a", "perf", "-D"}, flags...)
	args = append(args, server.Addr().String(), strconv.Itoa(int(server.Port())), fmt.Sprintf("*1:%d:%d;", max(upload, 8), download))
	p, err := d.start(ctx, args)
	if err != nil {
		return Outcome{}, err
	}
	outcome, err := p.Wait()
	if err != nil {
		return outcome, err
	}
	got, err := outcome.Number("Download_bytes")
	if err == nil && int64(got) != download {
		err = fmt.Errorf("picoquicdemo got %d of %d bytes:\n%s", int64(got), download, outcome.Output)
	}
	return outcome, err
}

// A Server ends after one connection, or with its context.
type Server struct {
	*process
	// Addr is on loopback, though picoquicdemo can only listen on all addresses.
	Addr netip.AddrPort
}

// Serve returns a server that is ready.
func (d Demo) Serve(ctx context.Context, cert tls.Certificate, flags ...string) (*Server, error) {
	key, err := x509.MarshalPKCS8PrivateKey(cert.PrivateKey)
	if err != nil {
		return nil, err
	}
	for name, block := range map[string]*pem.Block{
		"cert.pem": {Type: "CERTIFICATE", Bytes: cert.Certificate[0]},
		"key.pem":  {Type: "PRIVATE KEY", Bytes: key},
	} {
		if err := os.WriteFile(filepath.Join(d.Dir, name), pem.EncodeToMemory(block), 0o600); err != nil {
			return nil, err
		}
	}
	probe, err := net.ListenUDP("udp4", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, err
	}
	defer probe.Close()
	addr, err := freeAddr()
	if err != nil {
		return nil, err
	}
	// -X serves clients on any port: the system picks ours.
	p, err := d.start(ctx, append([]string{"-1", "-X", "-p", strconv.Itoa(int(addr.Port())), "-c", "cert.pem", "-k", "key.pem"}, flags...))
	if err != nil {
		return nil, err
	}
	if !answers(probe, addr) {
		_ = p.cmd.Process.Kill() // it may have ended by itself
		_, err := p.Wait()
		return nil, errors.Join(errors.New("picoquicdemo does not answer"), err)
	}
	return &Server{p, addr}, nil
}

func freeAddr() (netip.AddrPort, error) {
	conn, err := net.ListenUDP("udp4", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return netip.AddrPort{}, err
	}
	defer conn.Close()
	return conn.LocalAddr().(*net.UDPAddr).AddrPort(), nil
}

// answers waits for a reply to a reserved version, which starts no connection.
// https://www.rfc-editor.org/rfc/rfc9000#section-6.3
func answers(probe *net.UDPConn, server netip.AddrPort) bool {
	packet := make([]byte, 1200)
	copy(packet, "\xc0\x1a\x2a\x3a\x4a\x08serverid\x08clientid")
	for range 250 {
		if _, err := probe.WriteToUDPAddrPort(packet, server); err != nil {
			return false
		}
		if probe.SetReadDeadline(time.Now().Add(20*time.Millisecond)) != nil {
			return false
		}
		if _, err := probe.Read(make([]byte, 1500)); err == nil {
			return true
		}
	}
	return false
}
