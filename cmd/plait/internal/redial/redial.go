package redial

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/transport"
)

const (
	// pause separates attempts, and the looks at a session that was told to leave.
	pause = 250 * time.Millisecond
	// A session that has lasted so long ends an outage.
	steady = time.Second
	// maxSessions bounds those that a relay can keep busy after telling them to leave.
	maxSessions   = 4
	lookupTimeout = 5 * time.Second
)

// A Config says what to connect to, and who uses the sessions. Its funcs run on the loop.
type Config struct {
	URL moqt.URL
	// Patience is how long to go on dialing. With zero, the first session is the last.
	Patience time.Duration
	Log      *slog.Logger

	// Connect opens a session with the handler, to which it may add.
	Connect func(addr netip.AddrPort, url moqt.URL, h moqt.Handler) (*moqt.Session, error)
	// OnReady is called with each session that is to be used from now on.
	OnReady func(*moqt.Session)
	// Busy reports whether a session that was told to leave still carries something.
	Busy func(*moqt.Session) bool
	// OnClosed is called for each session that OnReady had.
	OnClosed func(*moqt.Session)
	// OnEnd is called once, when no session is left or will come. After Close the
	// failure is nil, unless the relay had been lost.
	OnEnd func(*Failure)
}

// A Failure is why there is no session.
type Failure struct {
	Relay   string        // its host and port
	Dialing bool          // a session could not be made, as opposed to being lost
	Err     error         // moqt.ErrClosed if the relay closed it without an error
	Waited  time.Duration // for it to come back, in vain
}

// A Keeper owns the sessions. Its methods are called on its loop.
type Keeper struct {
	loop *transport.Loop
	cfg  Config

	// targets are dialed in turn: the relay last used or named, then the configured one.
	targets  [2]moqt.URL
	attempts int
	dialing  bool // a name is being looked up, or redial is set
	redial   *transport.Timer
	sessions []*session // oldest first

	// outage is why the last session in use was lost, if it was.
	outage   *Failure
	giveUpAt time.Time // zero until the first session needs replacing
	deadline *transport.Timer

	closing, ended bool
}

type session struct {
	*moqt.Session
	url     moqt.URL
	usedAt  time.Time // zero before OnReady
	leaving bool
	timer   *transport.Timer
}

// Start dials. It is called on the loop. A failure of the first attempt is final.
func Start(loop *transport.Loop, cfg Config) *Keeper {
	k := &Keeper{loop: loop, cfg: cfg, targets: [2]moqt.URL{cfg.URL, cfg.URL}}
	k.redial, k.deadline = loop.NewTimer(k.dial), loop.NewTimer(k.proceed)
	k.dialing = true
	k.redial.Reset(loop.Now())
	return k
}

// Close closes the sessions. OnEnd follows.
func (k *Keeper) Close() {
	k.closing = true
	k.redial.Stop()
	k.deadline.Stop()
	for _, s := range slices.Clone(k.sessions) {
		s.Close(moqt.SessionNoError, "")
	}
	if len(k.sessions) == 0 && !k.ended {
		k.ended = true
		k.cfg.OnEnd(k.outage)
	}
}

// authority leaves out the URL's path, where a token may be.
func authority(u moqt.URL) string { return net.JoinHostPort(u.Host, strconv.Itoa(int(u.Port))) }

// dial looks the name up anew each time, since a relay may come back elsewhere.
func (k *Keeper) dial() {
	url := k.targets[k.attempts%len(k.targets)]
	k.attempts++
	if ip, err := netip.ParseAddr(url.Host); err == nil {
		k.connect(url, netip.AddrPortFrom(ip.Unmap(), url.Port), nil)
		return
	}
	go func() {
		ctx, cancel := context.WithTimeout(context.Background(), lookupTimeout)
		defer cancel()
		addr, err := url.Resolve(ctx)
		k.loop.Post(func() { k.connect(url, addr, err) })
	}()
}

func (k *Keeper) connect(url moqt.URL, addr netip.AddrPort, err error) {
	if k.dialing = false; k.closing {
		return
	}
	s := &session{url: url}
	s.timer = k.loop.NewTimer(func() { k.review(s) })
	if err == nil {
		s.Session, err = k.cfg.Connect(addr, url, moqt.Handler{
			OnReady:  func(*moqt.Session) { k.ready(s) },
			OnGoAway: func(uri string, _ time.Duration) { k.goAway(s, uri) },
			OnClose:  func(err error) { k.closed(s, err) },
		})
	}
	if err != nil {
		k.closed(s, err)
		return
	}
	if k.sessions = append(k.sessions, s); len(k.sessions) > maxSessions {
		k.sessions[0].Close(moqt.SessionNoError, "")
	}
}

func (k *Keeper) first() bool { return k.giveUpAt.IsZero() }

// ready gives a relay that is draining the time to say so, before it is trusted again.
func (k *Keeper) ready(s *session) {
	if k.first() {
		k.use(s)
		return
	}
	var rtt time.Duration
	for _, path := range s.Conn().AppendPaths(nil) {
		rtt = max(rtt, path.RTT)
	}
	s.timer.Reset(k.loop.Now().Add(min(2*rtt+20*time.Millisecond, steady)))
}

// review takes a new session into use, or closes one that is leaving once it is idle.
// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-migration
func (k *Keeper) review(s *session) {
	switch {
	case k.closing:
	case !s.leaving:
		k.cfg.Log.Info("reconnected", "relay", authority(s.url))
		k.use(s)
	case s.usedAt.IsZero() || !k.cfg.Busy(s.Session):
		s.Close(moqt.SessionNoError, "")
	default:
		s.timer.Reset(k.loop.Now().Add(pause))
	}
}

func (k *Keeper) use(s *session) {
	s.usedAt, k.outage, k.targets[0], k.attempts = k.loop.Now(), nil, s.url, 0
	k.cfg.OnReady(s.Session)
}

func (k *Keeper) goAway(s *session, uri string) {
	if k.cfg.Patience <= 0 {
		k.cfg.Log.Warn("the relay is shutting down")
		return
	}
	if url, err := moqt.ParseURL(uri); err == nil {
		url.Path = cmp.Or(url.Path, s.url.Path) // which may hold the token
		k.targets[0], k.attempts = url, 0
	}
	if !s.usedAt.IsZero() || k.first() {
		k.cfg.Log.Warn("the relay is shutting down; reconnecting", "relay", authority(k.targets[0]))
		k.beginOutage(s)
	}
	s.leaving = true
	s.timer.Reset(k.loop.Now())
	k.proceed()
}

// beginOutage starts the clock, unless the session was only a flicker in an earlier outage.
func (k *Keeper) beginOutage(s *session) {
	if now := k.loop.Now(); k.first() || now.Sub(s.usedAt) >= steady {
		k.giveUpAt = now.Add(k.cfg.Patience)
	}
}

func (k *Keeper) closed(s *session, err error) {
	s.timer.Stop()
	k.sessions = slices.DeleteFunc(k.sessions, func(other *session) bool { return other == s })
	used := !s.usedAt.IsZero()
	if used {
		k.cfg.OnClosed(s.Session)
	}
	failure := &Failure{Relay: authority(s.url), Dialing: !used, Err: cmp.Or(err, moqt.ErrClosed)}
	switch {
	case k.closing:
		if err != nil && used {
			k.outage = failure
		}
		k.Close()
	case s.leaving:
		if !k.inUse() && (used || k.outage == nil) {
			failure.Dialing, k.outage = false, failure
		}
		k.proceed()
	case k.cfg.Patience <= 0 || !used && k.first() || hopeless(err):
		k.fail(failure)
	case used:
		k.cfg.Log.Warn("lost the relay; reconnecting", "error", failure.Err, "for", k.cfg.Patience)
		k.outage = failure
		k.beginOutage(s)
		k.proceed()
	default:
		k.proceed()
	}
}

func (k *Keeper) inUse() bool {
	return slices.ContainsFunc(k.sessions, func(s *session) bool { return !s.usedAt.IsZero() })
}

// hopeless reports whether the next session would end in the same way.
func hopeless(err error) bool {
	if closed, ok := errors.AsType[*moqt.SessionError](err); ok {
		return !slices.Contains([]moqt.SessionCode{moqt.SessionInternalError, moqt.SessionGoAwayTimeout, moqt.SessionControlTimeout}, closed.Code)
	}
	return errors.As(err, new(*tls.CertificateVerificationError))
}

// proceed dials if no session is there to stay. It gives up when the time is
// over, but not while an old session still serves.
func (k *Keeper) proceed() {
	now := k.loop.Now()
	switch {
	case k.closing:
	case !now.Before(k.giveUpAt) && !k.inUse():
		k.outage.Waited = k.cfg.Patience
		k.Close()
	case !k.dialing && !slices.ContainsFunc(k.sessions, func(s *session) bool { return !s.leaving }):
		k.dialing = true
		k.redial.Reset(now.Add(pause))
		fallthrough
	default:
		if now.Before(k.giveUpAt) {
			k.deadline.Reset(k.giveUpAt)
		}
	}
}

func (k *Keeper) fail(failure *Failure) {
	k.outage = failure
	k.Close()
}
