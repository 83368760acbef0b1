package moqbench

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"runtime"
	"slices"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/transport"
)

// A feed is a track at one publisher. It never changes, so all loops share it.
type feed struct {
	*Track
	index  int // in the profile
	name   moqt.FullName
	filler []byte
}

// data returns what follows the header in the object of that index.
func (f *feed) data(index int) []byte { return f.filler[:f.size(index)-dataHeaderSize] }

// A client is one connection to the relay: a publisher, a subscriber, or a
// member of a meeting, who is both.
type client struct {
	*shard
	number int
	// place is how far, from 0 to 1, the client is through the publishers.
	place     float64
	senders   []*sender
	receivers []*receiver

	session *moqt.Session
	ready   bool
	// failure is why the session did not last, or could not publish.
	failure error
	// unanswered counts the requests that the current phase waits for.
	unanswered int
	answered   func()
}

// ask returns what to call when a request has its answer. Calling that again,
// as the request ends, does nothing.
func (c *client) ask() func() {
	c.unanswered++
	open := true
	return func() {
		if open {
			open = false
			if c.unanswered--; c.unanswered == 0 {
				c.loop.Post(c.answered)
			}
		}
	}
}

// join connects, and announces the client's namespaces.
func (c *client) join(done func()) {
	c.answered = done
	connected, config := c.ask(), &c.run.config
	var err error
	c.session, err = moqt.Connect(c.loop, c.run.addr, config.URL, config.TLS, c.sessionConfig(), moqt.Handler{
		Tracks: c.track,
		OnReady: func(*moqt.Session) {
			c.ready = true
			c.announce()
			connected()
		},
		OnClose: func(err error) {
			c.fail(cmp.Or(err, errors.New("the relay closed the session")))
			connected()
		},
	})
	if err != nil {
		c.fail(err)
		connected()
	}
}

// sessionConfig gives the client an address of its own where the host has them
// to spare. A relay can send to clients that share one in a single batch, which
// it could not do to real ones.
func (c *client) sessionConfig() *moqt.Config {
	if !hasSpareAddresses(c.run.addr) {
		return c.run.config.Session
	}
	config := *cmp.Or(c.run.config.Session, new(moqt.Config))
	connection := *cmp.Or(config.Transport, new(transport.Config))
	n := 1<<16 + c.number + 1
	connection.Paths = []transport.PathConfig{{Local: netip.AddrFrom4([4]byte{127, byte(n >> 16), byte(n >> 8), byte(n)})}}
	config.Transport = &connection
	return &config
}

// hasSpareAddresses reports whether all of 127.0.0.0/8 is there to reach the relay from.
func hasSpareAddresses(relay netip.AddrPort) bool {
	return runtime.GOOS == "linux" && relay.Addr().Is4() && relay.Addr().IsLoopback()
}

func (c *client) track(name moqt.FullName) *moqt.Track {
	for _, s := range c.senders {
		if s.name.Key() == name.Key() {
			return s.out
		}
	}
	return nil
}

func (c *client) announce() {
	for i, s := range c.senders {
		namespace := s.name.Namespace
		if slices.ContainsFunc(c.senders[:i], func(o *sender) bool { return slices.Equal(o.name.Namespace, namespace) }) {
			continue
		}
		answered := c.ask()
		c.session.PublishNamespace(namespace, moqt.RequestHandler{
			OnAccept: answered,
			OnEnd: func(err error) {
				if _, refused := errors.AsType[*moqt.RequestError](err); refused {
					c.fail(fmt.Errorf("PUBLISH_NAMESPACE: %w", err))
				}
				answered()
			},
		})
	}
}

func (c *client) subscribe(done func()) {
	c.answered = done
	defer c.ask()() // so that a client with nothing to ask is done too
	if c.failure != nil {
		return
	}
	for _, r := range c.receivers {
		answered := c.ask()
		c.expected[r] = struct{}{}
		c.session.Subscribe(r.name, moqt.SubscribeOptions{}, moqt.TrackHandler{
			OnAccept: func(moqt.TrackInfo) { answered() },
			OnObject: func(o moqt.Object) {
				if r.receive(o, c.loop.Now().Sub(c.run.epoch)); r.whole() {
					c.settle(r)
				}
			},
			OnEnd: func(err error) {
				if !r.completed && !c.over {
					r.fail(cmp.Or(err, errNoCompletion))
				}
				answered()
				c.settle(r)
			},
		})
	}
}

func (c *client) fail(err error) {
	if c.failure == nil && !c.over {
		c.failure = err
	}
}

// verdict returns why the client has failed so far, or nil.
func (c *client) verdict() error {
	if c.failure != nil {
		return c.failure
	}
	for _, r := range c.receivers {
		switch {
		case r.failure != nil:
			return fmt.Errorf("%s: %w", r.Title, r.failure)
		case c.over && !r.started:
			return fmt.Errorf("%s: %w", r.Title, errNoStart)
		case c.over && !r.completed:
			return fmt.Errorf("%s: %w", r.Title, errNoCompletion)
		}
	}
	return nil
}

func (c *client) close() {
	for _, s := range c.senders {
		s.timer.Stop()
	}
	if c.session != nil {
		c.session.Close(moqt.SessionNoError, "")
	}
}
