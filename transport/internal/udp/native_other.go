//go:build !linux

package udp

import "net/netip"

func openNative(cfg Config) ([]Driver, []netip.AddrPort, error) { return openPortable(cfg) }
