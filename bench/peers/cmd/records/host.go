//go:build linux

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"time"

	"golang.org/x/sys/unix"

	"github.com/plait-quic/plait/bench/peers/internal/netns"
)

// A role is an end of a run, and the last byte of its addresses.
type role byte

const (
	receiver role = 1
	sender   role = 2
)

func (r role) addr(link int) netip.Addr { return netip.AddrFrom4([4]byte{10, 0, byte(link), byte(r)}) }

// A host is a worker in a namespace of its own, with a TUN device for each link.
type host struct {
	devices []int
	worker  *exec.Cmd
	reports *json.Decoder
}

// start makes the host. It must be closed, even if that fails.
func (h *host) start(ctx context.Context, links int, j job) error {
	return netns.Within(func() error {
		for link := range links {
			if err := h.plug(link, j.Role.addr(link)); err != nil {
				return err
			}
		}
		if j.Stack != plait {
			if err := configureMPTCP(j.Role); err != nil {
				return err
			}
		}
		return h.startWorker(ctx, j)
	})
}

func (h *host) plug(link int, addr netip.Addr) error {
	name := fmt.Sprint("link", link)
	device, err := openTUN(name)
	if err != nil {
		return err
	}
	h.devices = append(h.devices, device)
	return netns.Run(
		fmt.Sprintf("ip address add %v/24 dev %s", addr, name),
		// The device holds whatever comes between ticks, so that only the link's queue drops.
		fmt.Sprintf("ip link set %s mtu %d txqueuelen 10000 up", name, mtu))
}

func openTUN(name string) (int, error) {
	request, err := unix.NewIfreq(name)
	if err != nil {
		return 0, err
	}
	request.SetUint16(unix.IFF_TUN | unix.IFF_NO_PI)
	device, err := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0, fmt.Errorf("no TUN devices: %w", err)
	}
	if err := unix.IoctlIfreq(device, unix.TUNSETIFF, request); err != nil {
		unix.Close(device)
		return 0, fmt.Errorf("making a TUN device: %w", err)
	}
	return device, nil
}

func (h *host) startWorker(ctx context.Context, j job) error {
	order, err := json.Marshal(j)
	if err != nil {
		return err
	}
	worker := exec.CommandContext(ctx, "/proc/self/exe")
	worker.Env, worker.Stderr = append(os.Environ(), workerEnv+"="+string(order)), os.Stderr
	if _, err := worker.StdinPipe(); err != nil { // whose end tells it that this process is gone
		return err
	}
	reports, err := worker.StdoutPipe()
	if err != nil {
		return err
	}
	if err := worker.Start(); err != nil {
		return err
	}
	h.worker, h.reports = worker, json.NewDecoder(reports)
	return nil
}

// await returns the worker's next report.
func (h *host) await() (r report, err error) {
	if err := h.reports.Decode(&r); err != nil {
		return r, fmt.Errorf("a worker stalled or died: %w", err)
	}
	if r.Error != "" {
		return r, errors.New(r.Error)
	}
	return r, nil
}

// close removes the host, and with it the namespace.
func (h *host) close() {
	if h.worker != nil {
		// It has reported all that matters.
		_ = h.worker.Process.Kill()
		_ = h.worker.Wait()
	}
	for _, device := range h.devices {
		unix.Close(device)
	}
}

// cpuTime returns what this process has used, in the kernel too.
func cpuTime() time.Duration {
	var t unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &t) // every kernel has this clock
	return time.Duration(t.Nano())
}
