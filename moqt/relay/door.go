package relay

import (
	"net/netip"
	"sync"
)

// A door counts the sessions of all loops, and keeps them within the limits.
type door struct {
	max, maxPerAddress int

	mu        sync.Mutex
	sessions  int
	byAddress map[netip.Prefix]int
}

// enter returns the func that gives the place back, or nil if there is none.
func (d *door) enter(remote netip.Addr) (leave func()) {
	remote = remote.Unmap()
	from, _ := remote.Prefix(min(remote.BitLen(), 64)) // one IPv6 host has a whole /64
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.sessions >= d.max || d.maxPerAddress > 0 && d.byAddress[from] >= d.maxPerAddress {
		return nil
	}
	if d.byAddress == nil {
		d.byAddress = map[netip.Prefix]int{}
	}
	d.sessions++
	d.byAddress[from]++
	return func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.sessions--
		if d.byAddress[from]--; d.byAddress[from] == 0 {
			delete(d.byAddress, from)
		}
	}
}
