package main

import (
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport"
)

// pathFlag is the repeatable --path.
type pathFlag struct{ specs []string }

func addPathFlag(cmd *cobra.Command) *pathFlag {
	f := new(pathFlag)
	cmd.Flags().StringArrayVar(&f.specs, "path", nil,
		"open a path from this local address or interface, with labels (repeatable): a `SPEC` such as eth1,cost_class=free")
	return f
}

func (f *pathFlag) parse() ([]transport.PathConfig, error) {
	var paths []transport.PathConfig
	for _, spec := range f.specs {
		path, err := transport.ParsePath(spec)
		if err != nil {
			return nil, usagef("--path: %w", err)
		}
		if err := checkLocal(path); err != nil {
			return nil, usagef("--path %s: %w", spec, err)
		}
		paths = append(paths, path)
	}
	return paths, nil
}

// checkLocal catches a mistyped path, which the transport would take for one
// that is down and keep trying while it uses the others.
func checkLocal(path transport.PathConfig) error {
	if path.Interface != "" {
		if _, err := net.InterfaceByName(path.Interface); err != nil {
			return fmt.Errorf("this host has no interface %s", path.Interface)
		}
	}
	if path.Local.IsValid() {
		socket, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(netip.AddrPortFrom(path.Local, 0)))
		if errors.Is(err, syscall.EADDRNOTAVAIL) {
			return fmt.Errorf("this host has no address %v", path.Local)
		} else if err != nil {
			return err
		}
		return socket.Close()
	}
	return nil
}

// A pathReport is a path in a command's result.
type pathReport struct {
	Local  string           `json:"local"`
	Labels scheduler.Labels `json:"labels"`
	Bytes  int64            `json:"bytes"` // received
}

// pathReports sums the paths of each local address and set of labels, so that
// one that was reopened stands once.
func pathReports(paths []transport.PathInfo) []pathReport {
	reports := []pathReport{}
	for _, p := range paths {
		report := pathReport{Local: localAddr(p).String(), Labels: scheduler.Labels{}}
		maps.Copy(report.Labels, p.Labels)
		i := slices.IndexFunc(reports, func(r pathReport) bool { return r.Local == report.Local && maps.Equal(r.Labels, report.Labels) })
		if i < 0 {
			i, reports = len(reports), append(reports, report)
		}
		reports[i].Bytes += p.BytesReceived
	}
	return reports
}

// localAddr returns a path's address. Where that was left to the system, it
// asks the routing table by connecting a socket, which sends nothing.
func localAddr(p transport.PathInfo) netip.Addr {
	addr := p.Local.Addr()
	if addr.IsUnspecified() {
		if socket, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(p.Remote)); err == nil {
			defer socket.Close()
			addr = socket.LocalAddr().(*net.UDPAddr).AddrPort().Addr()
		}
	}
	return addr.Unmap()
}

// explainDial says why a connection to addr was not made, and what to do about it.
func explainDial(addr string, err error) error {
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("the certificate of %s is not trusted: %w; give --ca, --fingerprint or --insecure", addr, untrusted.Err)
	}
	if errors.Is(err, transport.ErrHandshakeTimeout) {
		return fmt.Errorf("%s is unreachable: no answer within %v", addr, handshakeTimeout)
	}
	return fmt.Errorf("cannot connect to %s: %w", addr, err)
}
