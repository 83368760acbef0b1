package daemon

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"golang.org/x/net/idna"

	"github.com/plait-quic/plait/transport/webtransport"
)

func (c *Config) loadOrigins() error {
	if c.file.Has("origins") && len(c.file.Origins) == 0 {
		return c.fault("origins", errors.New("the list is empty; leave it out to allow every origin"))
	}
	for _, typed := range c.file.Origins {
		origin, ok := serializeOrigin(typed)
		if !ok {
			return c.fault("origins", fmt.Errorf("%q is not of the form https://host[:port] or http://host[:port], without a path or a wildcard", typed))
		}
		c.origins = append(c.origins, origin)
	}
	return nil
}

// serializeOrigin spells an origin as a browser sends it.
// https://www.rfc-editor.org/rfc/rfc6454#section-6.2
func serializeOrigin(typed string) (origin string, ok bool) {
	u, err := url.Parse(strings.TrimSpace(typed))
	if err != nil || u.User != nil || u.RequestURI() != "/" || u.Fragment != "" {
		return "", false
	}
	usual := map[string]uint64{"http": 80, "https": 443}[u.Scheme]
	port, host := usual, u.Hostname()
	if u.Port() != "" {
		port, err = strconv.ParseUint(u.Port(), 10, 16)
	}
	if usual == 0 || err != nil {
		return "", false
	}
	if addr, err := netip.ParseAddr(host); err == nil {
		host = addr.String()
	} else if host, err = browserNames.ToASCII(host); err != nil || host == "" || strings.Contains(host, "*") {
		return "", false
	}
	origin = u.Scheme + "://" + net.JoinHostPort(host, strconv.FormatUint(port, 10))
	return strings.TrimSuffix(origin, fmt.Sprint(":", usual)), true
}

// browserNames allows underscores, as browsers do.
var browserNames = idna.New(idna.MapForLookup(), idna.StrictDomainName(false), idna.CheckHyphens(false))

// allowsOrigin reports whether a page from there may open a session.
func (c *Config) allowsOrigin(origin string) bool {
	return (&webtransport.Config{Origins: c.origins}).AllowsOrigin(origin)
}
