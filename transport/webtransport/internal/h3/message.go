package h3

import (
	"strconv"
	"strings"

	"github.com/dunglas/httpsfv"
)

// The tokens that ask for a session, in the current draft and in earlier ones.
const (
	Token       = "webtransport-h3"
	LegacyToken = "webtransport"
)

// The methods that get an answer of their own. Package net/http is too much to import for them.
const (
	MethodConnect = "CONNECT"
	MethodGet     = "GET"
	MethodHead    = "HEAD"
)

// A Request is what matters here of a request's header section.
type Request struct {
	Method, Scheme, Authority, Path string
	// Upgrade is the :protocol of an extended CONNECT.
	Upgrade string
	Origin  string
	// Protocols are the application's, the preferred one first.
	Protocols []string
}

// ParseRequest parses the payload of a HEADERS frame.
// https://www.rfc-editor.org/rfc/rfc9114#section-4.3.1
func ParseRequest(p []byte) (*Request, *Error) {
	f, err := parseFields(p, ":method", ":scheme", ":authority", ":path", ":protocol")
	if err != nil {
		return nil, err
	}
	r := &Request{
		Method: f.one(":method"), Scheme: f.one(":scheme"), Authority: f.one(":authority"), Path: f.one(":path"),
		Upgrade: f.one(":protocol"), Origin: f.one("origin"),
	}
	connect, extended := r.Method == MethodConnect, f[":protocol"] != nil
	if f[":authority"] == nil && !connect {
		r.Authority = f.one("host")
	}
	web := r.Scheme == "https" || r.Scheme == "http"
	switch {
	case !isToken(r.Method):
		err = malformed("a request has no method")
	case extended && (!connect || !isToken(r.Upgrade)): // https://www.rfc-editor.org/rfc/rfc8441#section-4
		err = malformed(":protocol is not that of a CONNECT")
	case (web || connect) && (r.Authority == "" || !isVisible(r.Authority) || strings.ContainsAny(r.Authority, "@/?#")):
		err = malformed("a request has no valid authority")
	case len(f["host"]) > 1 || f["host"] != nil && f.one("host") != r.Authority:
		err = malformed("a request has two authorities")
	case f["origin"] != nil && (len(f["origin"]) > 1 || r.Origin == ""): // https://www.rfc-editor.org/rfc/rfc6454#section-7.3
		err = malformed("a request has not exactly one origin")
	case connect && !extended: // https://www.rfc-editor.org/rfc/rfc9114#section-4.4
		if f[":scheme"] != nil || f[":path"] != nil {
			err = malformed("a plain CONNECT has a scheme or a path")
		}
	case !isToken(r.Scheme) || f[":path"] == nil || web && !validPath(r.Method, r.Path):
		err = malformed("a request has no valid scheme or path")
	case r.AsksForSession() && (r.Scheme != "https" || f.describeContent()):
		err = malformed("a request for a session is not https, or has content")
	}
	if err != nil {
		return nil, err
	}
	r.Protocols = parseStrings(f["wt-available-protocols"])
	return r, nil
}

// AsksForSession reports whether the request is WebTransport's.
func (r *Request) AsksForSession() bool { return r.Upgrade == Token || r.Upgrade == LegacyToken }

func validPath(method, path string) bool {
	return strings.HasPrefix(path, "/") && isVisible(path) || method == "OPTIONS" && path == "*"
}

// describeContent reports whether there are fields that capsules rule out.
// https://www.rfc-editor.org/rfc/rfc9297#section-3.2
func (f fields) describeContent() bool { return f["content-length"] != nil || f["content-type"] != nil }

// AppendRequest appends the HEADERS of a request for a session. It fails if the
// result would be malformed.
func AppendRequest(b []byte, r *Request) ([]byte, error) {
	pairs := []string{":method", MethodConnect, ":protocol", r.Upgrade, ":scheme", "https", ":authority", r.Authority, ":path", r.Path}
	if r.Origin != "" {
		pairs = append(pairs, "origin", r.Origin)
	}
	if r.Upgrade == LegacyToken {
		pairs = append(pairs, "sec-webtransport-http3-draft02", "1")
	}
	if len(r.Protocols) > 0 {
		list, err := formatStrings(r.Protocols...)
		if err != nil {
			return nil, err
		}
		pairs = append(pairs, "wt-available-protocols", list)
	}
	frame := AppendHeaders(nil, pairs...)
	if _, err := ParseRequest(frame[new(Head).Feed(frame):]); err != nil {
		return nil, err
	}
	return append(b, frame...), nil
}

// AppendAcceptance appends the HEADERS that open a session. The protocol is empty,
// or one of the request's.
func AppendAcceptance(b []byte, r *Request, protocol string) []byte {
	pairs := []string{":status", "200"}
	if r.Upgrade == LegacyToken {
		pairs = append(pairs, "sec-webtransport-http3-draft", "draft02")
	}
	if item, err := formatStrings(protocol); err == nil && protocol != "" {
		pairs = append(pairs, "wt-protocol", item)
	}
	return AppendHeaders(b, pairs...)
}

// A Response is what matters here of the answer to a request for a session.
type Response struct {
	Status int
	// Protocol is the application's, or empty.
	Protocol string
}

// ParseResponse parses the payload of a HEADERS frame.
// https://www.rfc-editor.org/rfc/rfc9114#section-4.3.2
func ParseResponse(p []byte) (*Response, *Error) {
	f, err := parseFields(p, ":status")
	if err != nil {
		return nil, err
	}
	status, _ := strconv.Atoi(f.one(":status"))
	switch {
	case len(f.one(":status")) != 3 || status < 100 || status > 599 || status == 101:
		return nil, malformed("a response has no valid status")
	case status/100 == 2 && f.describeContent(), status >= 204 && status <= 206:
		return nil, malformed("a response rules out capsules")
	}
	r := &Response{Status: status}
	if protocols := parseStrings(f["wt-protocol"]); len(protocols) == 1 {
		r.Protocol = protocols[0]
	}
	return r, nil
}

// parseStrings returns the members of a structured list, or none if any is not a string.
// https://datatracker.ietf.org/doc/html/draft-ietf-webtrans-http3#name-application-protocol-negoti
func parseStrings(lines []string) (members []string) {
	list, err := httpsfv.UnmarshalList(lines)
	if err != nil {
		return nil
	}
	for _, member := range list {
		item, _ := member.(httpsfv.Item)
		s, ok := item.Value.(string)
		if !ok {
			return nil
		}
		members = append(members, s)
	}
	return members
}

func formatStrings(members ...string) (string, error) {
	var list httpsfv.List
	for _, s := range members {
		list = append(list, httpsfv.NewItem(s))
	}
	return httpsfv.Marshal(list)
}
