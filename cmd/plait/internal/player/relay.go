package player

import (
	"crypto/tls"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/plait-quic/plait/internal/selfsigned"
)

// A Relay is how things stand with the relay that the page connects to.
type Relay struct {
	// Addrs are its UDP addresses, of which there is at least one.
	Addrs        []netip.AddrPort
	Certificate  *tls.Certificate
	AllowsOrigin func(origin string) bool
	Draining     bool
}

// A description tells the page how to connect. A browser keeps the cause of a
// failed handshake from pages, so it also has what the page needs to find that.
type description struct {
	URL           string    `json:"url"`
	Pin           string    `json:"pin,omitempty"`
	SelfSigned    bool      `json:"selfSigned"`
	NotBefore     time.Time `json:"notBefore"`
	NotAfter      time.Time `json:"notAfter"`
	OriginAllowed bool      `json:"originAllowed"`
	Draining      bool      `json:"draining"`
}

func (r Relay) describe(req *http.Request) description {
	leaf := r.Certificate.Leaf
	d := description{
		URL: r.endpoint(req).String(), SelfSigned: selfsigned.Is(leaf), NotBefore: leaf.NotBefore, NotAfter: leaf.NotAfter,
		OriginAllowed: r.AllowsOrigin(req.URL.Query().Get("origin")), Draining: r.Draining,
	}
	if selfsigned.Pinnable(leaf) {
		d.Pin = selfsigned.FingerprintOf(*r.Certificate).String()
	}
	return d
}

// endpoint returns the URL at which the sender of a request reaches the relay.
// The host that it asked for has come through any NAT, and is what an
// authority's certificate names, so that is kept wherever it can work.
func (r Relay) endpoint(req *http.Request) *url.URL {
	var local netip.Addr
	if tcp, ok := req.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr); ok {
		local = tcp.AddrPort().Addr().Unmap()
	}
	i := slices.IndexFunc(r.Addrs, func(a netip.AddrPort) bool {
		ip := a.Addr().Unmap()
		return ip == local || ip.IsUnspecified() && (ip.Is6() || local.Is4())
	})
	listener := r.Addrs[max(i, 0)]
	host, ip := (&url.URL{Host: req.Host}).Hostname(), listener.Addr().Unmap()
	// A viewer on the relay's own host gets the listener's address: for QUIC a
	// browser tries only one of localhost's two, and the relay may have neither.
	if isLocal(host) && selfsigned.Pinnable(r.Certificate.Leaf) {
		if host = ip.String(); ip.IsUnspecified() {
			host = "127.0.0.1"
		}
	}
	return &url.URL{Scheme: "https", Host: net.JoinHostPort(host, strconv.Itoa(int(listener.Port()))), Path: "/"}
}

func isLocal(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}
