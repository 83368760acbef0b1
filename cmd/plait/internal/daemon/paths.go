package daemon

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/plait-quic/plait/congestion"
	"github.com/plait-quic/plait/congestion/leocc"
	"github.com/plait-quic/plait/internal/textfile"
	"github.com/plait-quic/plait/momq"
	"github.com/plait-quic/plait/momq/leo"
	"github.com/plait-quic/plait/scheduler"

	// The other built-in controllers register themselves.
	_ "github.com/plait-quic/plait/congestion/bbr"
	_ "github.com/plait-quic/plait/congestion/copa"
	_ "github.com/plait-quic/plait/congestion/cubic"
	_ "github.com/plait-quic/plait/congestion/newreno"
)

// A pathPolicy gives each path the operator's labels and a controller. It sees
// only addresses, so nothing that a subscriber says can choose a controller.
type pathPolicy struct {
	// classes end with one that takes every path.
	classes []pathClass
}

// A pathClass is one [[path]].
type pathClass struct {
	local, remote []addresses
	labels        scheduler.Labels
	controller    congestion.Factory
}

func newPathPolicy(f *file, schedule leo.Schedule) (*pathPolicy, error) {
	fallback, err := controller(f.Table, f.Controller)
	if err != nil {
		return nil, err
	}
	p := new(pathPolicy)
	for _, t := range f.Paths {
		class := pathClass{t.Local, t.Remote, t.Labels, fallback}
		name := f.Controller
		if t.Has("controller") {
			name = t.Controller
			if class.controller, err = controller(t.Table, name); err != nil {
				return nil, err
			}
		}
		switch err := momq.CheckLabels(t.Labels); {
		case err != nil:
			return nil, t.Errorf("labels", "%w", err)
		case t.Has("local") && len(t.Local) == 0, t.Has("remote") && len(t.Remote) == 0:
			return nil, t.Errorf("", "a list of addresses is empty: leave it out to match every address")
		case len(p.classes) > 0 && p.classes[len(p.classes)-1].takesAll():
			return nil, t.Errorf("", "no path gets here: the first [[path]] that matches counts, and the one before matches all")
		case t.Scheduled && !strings.EqualFold(strings.TrimSpace(name), "leocc"):
			return nil, t.Errorf("scheduled", "only the controller leocc takes a schedule")
		case t.Scheduled:
			class.controller = leocc.Config{Period: schedule.Period, Offset: schedule.Offset}.New
		}
		p.classes = append(p.classes, class)
	}
	p.classes = append(p.classes, pathClass{controller: fallback})
	return p, nil
}

func controller(t textfile.Table, name string) (congestion.Factory, error) {
	names := congestion.Names()
	i, err := textfile.Choose("controller", name, names...)
	if err != nil {
		return nil, t.Errorf("controller", "%w", err)
	}
	return congestion.Lookup(names[i])
}

func (c *pathClass) takesAll() bool { return len(c.local)+len(c.remote) == 0 }

// classify returns the first class that takes a path.
func (p *pathPolicy) classify(local, remote netip.AddrPort) *pathClass {
	within := func(list []addresses, addr netip.AddrPort) bool {
		return len(list) == 0 || slices.ContainsFunc(list, func(a addresses) bool { return a.contains(addr) })
	}
	return &p.classes[slices.IndexFunc(p.classes, func(c pathClass) bool { return within(c.local, local) && within(c.remote, remote) })]
}

func (p *pathPolicy) labels(local, remote netip.AddrPort) scheduler.Labels {
	return p.classify(local, remote).labels
}

// addresses are written 192.0.2.1, 192.0.2.0/24, 192.0.2.1:4443 or :4443. What
// is left out is zero, and matches all.
type addresses struct {
	prefix netip.Prefix
	port   uint16
}

func (a *addresses) UnmarshalText(b []byte) error {
	text := strings.TrimSpace(string(b))
	one := func(addr netip.Addr) netip.Prefix { return netip.PrefixFrom(addr.Unmap(), addr.Unmap().BitLen()) }
	if addr, err := netip.ParseAddr(text); err == nil {
		a.prefix = one(addr)
	} else if prefix, err := netip.ParsePrefix(text); err == nil {
		a.prefix = prefix
	} else if addr, err := netip.ParseAddrPort(text); err == nil {
		a.prefix, a.port = one(addr.Addr()), addr.Port()
	} else if port, err := strconv.ParseUint(strings.TrimPrefix(text, ":"), 10, 16); err == nil && port > 0 && text[0] == ':' {
		a.port = uint16(port)
	} else {
		return fmt.Errorf("want an address such as 192.0.2.1, 192.0.2.0/24, 192.0.2.1:4443 or :4443, not %.64q", text)
	}
	switch addr := a.prefix.Addr(); {
	case addr.Is4In6():
		return errors.New("write an IPv4 prefix in the IPv4 form")
	case addr.IsUnspecified() && a.prefix.IsSingleIP():
		a.prefix = netip.Prefix{} // as in listen, this is every address
	}
	return nil
}

func (a addresses) contains(addr netip.AddrPort) bool {
	return (a.port == 0 || a.port == addr.Port()) && (!a.prefix.IsValid() || a.prefix.Contains(addr.Addr().Unmap().WithZone("")))
}
