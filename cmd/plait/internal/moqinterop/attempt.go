package moqinterop

import (
	"cmp"
	"encoding/hex"
	"errors"
	"io"
	"log/slog"
	"net/netip"
	"time"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/transport"
)

// A role names a connection in the report.
type role string

const (
	onlyRole       role = ""
	publisherRole  role = "publisher"
	subscriberRole role = "subscriber"
)

var errTimeout = errors.New("timeout")

// A result is how a case went. If it failed, err came instead of what was expected.
type result struct {
	duration    time.Duration
	connections []connection
	expected    string
	err         error
}

type connection struct {
	role role
	id   string
}

// An attempt is one run of a case. Its methods are called on its loop.
type attempt struct {
	result
	config   *Config
	addr     netip.AddrPort
	loop     *transport.Loop
	log      *slog.Logger
	began    time.Time
	deadline *transport.Timer
	sessions []*moqt.Session
	// done is nil once the case has ended.
	done func(result)
}

// begin starts a case, and calls done once all its sessions are closed.
func begin(loop *transport.Loop, addr netip.AddrPort, config *Config, c testCase, done func(result)) {
	log := cmp.Or(config.Logger, slog.New(slog.DiscardHandler)).With("case", c.name)
	a := &attempt{config: config, addr: addr, loop: loop, log: log, began: loop.Now(), done: done}
	a.deadline = loop.NewTimer(func() { a.fail(errTimeout) })
	a.allow(c.timeout)
	c.run(a)
}

// allow gives the case this much time from now.
func (a *attempt) allow(d time.Duration) { a.deadline.Reset(a.loop.Now().Add(d)) }

func (a *attempt) after(d time.Duration, f func()) {
	a.loop.NewTimer(func() {
		if a.done != nil {
			f()
		}
	}).Reset(a.loop.Now().Add(d))
}

func (a *attempt) expect(message string) {
	a.expected = message
	a.log.Info("waiting", "for", message)
}

func (a *attempt) pass()          { a.end(nil) }
func (a *attempt) fail(err error) { a.end(err) }

func (a *attempt) end(err error) {
	done := a.done
	if done == nil {
		return
	}
	a.done, a.err, a.duration = nil, err, a.loop.Now().Sub(a.began)
	a.deadline.Stop()
	for _, s := range a.sessions {
		s.Close(moqt.SessionNoError, "")
	}
	outcome := a.result
	a.loop.Post(func() { done(outcome) })
}

// connect opens a session, whose end before the case's is a failure.
func (a *attempt) connect(r role, ready func(*moqt.Session)) {
	a.expect("SETUP")
	track := moqt.NewTrack(a.loop, testTrack, moqt.TrackConfig{})
	session, err := moqt.Connect(a.loop, a.addr, a.config.URL, a.config.TLS, a.sessionConfig(r), moqt.Handler{
		OnReady: ready,
		OnClose: func(err error) { a.fail(cmp.Or(err, errors.New("the end of the session"))) },
		Tracks: func(name moqt.FullName) *moqt.Track {
			if r == publisherRole && name.Key() == testTrack.Key() {
				return track
			}
			return nil
		},
		// Some relays pass every announcement on, and mind a refusal.
		OnPublishNamespace: (*moqt.Announcement).Accept,
	})
	if err != nil {
		a.fail(err)
		return
	}
	a.sessions = append(a.sessions, session)
}

// sessionConfig has the connection noted under the ID that names its qlog, at
// the relay as well as here.
func (a *attempt) sessionConfig(r role) *moqt.Config {
	config := *cmp.Or(a.config.Session, new(moqt.Config))
	connections := *cmp.Or(config.Transport, new(transport.Config))
	open := connections.Qlog
	connections.Qlog = func(id []byte, client bool) (io.WriteCloser, error) {
		a.connections = append(a.connections, connection{r, hex.EncodeToString(id)})
		if open == nil {
			return discard{}, nil
		}
		return open(id, client)
	}
	config.Transport = &connections
	return &config
}

type discard struct{}

func (discard) Write(p []byte) (int, error) { return len(p), nil }
func (discard) Close() error                { return nil }

func (a *attempt) announce(s *moqt.Session, accepted func(*moqt.Announcement)) {
	a.expect("PUBLISH_NAMESPACE_OK")
	var announcement *moqt.Announcement
	announcement = s.PublishNamespace(testTrack.Namespace, moqt.RequestHandler{
		OnAccept: func() { accepted(announcement) },
		OnEnd: func(err error) {
			if err != nil && !errors.Is(err, moqt.ErrCanceled) {
				a.fail(err)
			}
		},
	})
}

// subscribe calls answered with nil for SUBSCRIBE_OK, or with the REQUEST_ERROR.
// Any other end is a failure.
func (a *attempt) subscribe(s *moqt.Session, name moqt.FullName, answered func(refusal error)) {
	var accepted bool
	s.Subscribe(name, moqt.SubscribeOptions{}, moqt.TrackHandler{
		OnAccept: func(moqt.TrackInfo) { accepted = true; answered(nil) },
		OnEnd: func(err error) {
			if _, refused := errors.AsType[*moqt.RequestError](err); refused {
				answered(err)
			} else if !accepted {
				a.fail(cmp.Or(err, errors.New("the end of the request")))
			}
		},
	})
}
