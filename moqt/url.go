package moqt

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
)

// A URL names a server, as in moqt://host:port/path or https://host:port/path.
// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-moqt-uri-scheme
type URL struct {
	Host string
	Port uint16
	// Path is escaped, and includes the query.
	Path string
	// WebTransport says that the scheme is https. Otherwise it is moqt, for native QUIC.
	WebTransport bool
}

// ParseURL parses a moqt or https URL. The port defaults to 443. An error never repeats
// the path or the query, where tokens travel.
func ParseURL(s string) (URL, error) {
	u, err := url.Parse(s)
	if e, ok := errors.AsType[*url.Error](err); ok {
		return URL{}, fmt.Errorf("the URL is not of the form moqt://host:port[/path]: %w", e.Err)
	}
	switch {
	case u.Scheme != "moqt" && u.Scheme != "https":
		return URL{}, errors.New("the URL does not begin with moqt:// or https://")
	case u.Hostname() == "":
		return URL{}, errors.New("the URL has no host")
	case u.User != nil:
		return URL{}, errors.New("the URL has a user name, which MoQT does not carry")
	}
	parsed := URL{Host: u.Hostname(), Port: 443, Path: u.EscapedPath(), WebTransport: u.Scheme == "https"}
	if u.Port() != "" {
		port, err := strconv.ParseUint(u.Port(), 10, 16)
		if err != nil || port == 0 {
			return URL{}, fmt.Errorf("the URL's port %s is not between 1 and 65535", u.Port())
		}
		parsed.Port = uint16(port)
	}
	if u.RawQuery != "" {
		parsed.Path += "?" + u.RawQuery
	}
	return parsed, nil
}

func (u URL) authority() string { return net.JoinHostPort(u.Host, strconv.Itoa(int(u.Port))) }

// String returns the URL in the form that [ParseURL] takes.
func (u URL) String() string {
	scheme := "moqt"
	if u.WebTransport {
		scheme = "https"
	}
	return (&url.URL{Scheme: scheme, Host: u.authority()}).String() + u.Path
}

// Resolve looks the host up, and prefers IPv4. It blocks, so call it off the loop.
func (u URL) Resolve(ctx context.Context) (netip.AddrPort, error) {
	addrs, err := net.DefaultResolver.LookupNetIP(ctx, "ip", u.Host)
	if err != nil {
		return netip.AddrPort{}, err
	}
	i := slices.IndexFunc(addrs, func(a netip.Addr) bool { return a.Unmap().Is4() })
	return netip.AddrPortFrom(addrs[max(i, 0)].Unmap(), u.Port), nil
}
