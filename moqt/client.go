package moqt

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"

	"github.com/plait-quic/plait/transport"
)

// A Client is a session for programs that would rather block. Its methods, and
// those of its readers and writers, may be called from any goroutine but the
// loop's.
type Client struct {
	endpoint *transport.Endpoint
	session  *Session
	tracks   map[string]*Track // belongs to the loop

	done chan struct{}
	err  error // set before done is closed
}

// Dial connects to a moqt:// or https:// URL, on an endpoint of its own, and waits
// until the session is ready.
func Dial(ctx context.Context, url string, tlsConfig *tls.Config, config *Config) (*Client, error) {
	u, err := ParseURL(url)
	if err != nil {
		return nil, err
	}
	addr, err := u.Resolve(ctx)
	if err != nil {
		return nil, err
	}
	endpoint, err := transport.NewEndpoint(transport.EndpointConfig{Loops: 1})
	if err != nil {
		return nil, err
	}
	c := &Client{endpoint: endpoint, tracks: map[string]*Track{}, done: make(chan struct{})}
	ready := newOutcome()
	loop := endpoint.Loops()[0]
	loop.Do(func() {
		c.session, err = Connect(loop, addr, u, tlsConfig, config, Handler{
			OnReady: func(*Session) { ready.set(nil) },
			Tracks:  func(name FullName) *Track { return c.tracks[name.Key()] },
			OnClose: func(err error) {
				c.err = cmp.Or(err, ErrClosed)
				close(c.done)
			},
		})
	})
	if err == nil {
		err = c.await(ctx, ready)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("connecting to %s: %w", u.authority(), err), endpoint.Close())
	}
	return c, nil
}

// Do runs f on the session's loop, where the event face may be used.
func (c *Client) Do(f func(*Session)) { c.session.loop.Do(func() { f(c.session) }) }

// Done is closed once the session has ended.
func (c *Client) Done() <-chan struct{} { return c.done }

// Close ends the session and drops what is not yet delivered, so close the
// writers first.
func (c *Client) Close() error {
	c.Do(func(s *Session) { s.Close(SessionNoError, "") })
	<-c.done // WebTransport takes a round trip to say why
	return c.endpoint.Close()
}

// PublishNamespace announces a namespace for as long as the session lasts. Make
// the writers of its tracks first, since subscribers may be waiting.
func (c *Client) PublishNamespace(ctx context.Context, ns Namespace) error {
	answer := newOutcome()
	return c.request(ctx, answer, func(s *Session) *request {
		return s.PublishNamespace(ns, RequestHandler{OnAccept: func() { answer.set(nil) }, OnEnd: answer.set}).request
	})
}

// request makes a request and waits for its answer.
func (c *Client) request(ctx context.Context, answer outcome, issue func(*Session) *request) error {
	var r *request
	c.Do(func(s *Session) { r = issue(s) })
	err := c.await(ctx, answer)
	if err != nil {
		c.Do(func(*Session) { r.Cancel() })
	}
	return err
}

// An outcome carries the first result that the loop reports to one who waits.
type outcome chan error

func newOutcome() outcome { return make(outcome, 1) }

func (o outcome) set(err error) {
	select {
	case o <- err:
	default:
	}
}

func (c *Client) await(ctx context.Context, o outcome) error {
	select {
	case err := <-o:
		return err
	case <-ctx.Done():
		return ctx.Err()
	case <-c.done:
		select {
		case err := <-o: // it came first
			return err
		default:
			return c.err
		}
	}
}
