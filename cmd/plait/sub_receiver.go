package main

import (
	"cmp"
	"crypto/tls"
	"io"
	"log/slog"
	"net/netip"
	"slices"
	"strings"

	"github.com/plait-quic/plait/internal/terminal"
	"github.com/plait-quic/plait/momq"
	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/moqt/media"
	"github.com/plait-quic/plait/transport"
)

// A receiver is the job of sub.
type receiver struct {
	config   media.SubscriberConfig
	steering *momq.ClientConfig
	log      *slog.Logger

	loop       *transport.Loop
	steered    *momq.Client // of the newest session
	subscriber *media.Subscriber
	sessions   []*moqt.Session
	report     subReport // its paths are those of the sessions that have closed
	tracks     string

	// The figures are drawn if there is a screen.
	screen *terminal.Screen
	stderr io.Writer
	view   subView
	// hold is how many slots with frames pass before the first drawing.
	hold int
}

func (r *receiver) start(loop *transport.Loop, done func(error)) {
	r.loop, r.config.OnDone = loop, done
	r.config.OnFrame = func(media.Frame) { r.report.Objects++ }
	r.config.OnInterrupted = func(err error) { r.log.Warn("the broadcast is interrupted; waiting for it", "error", err) }
	r.config.OnSubscribed = func(tracks []string) {
		r.tracks = strings.Join(tracks, ",")
		r.log.Info("subscribed", "tracks", r.tracks)
	}
	r.config.OnSkip = func(track string, missing moqt.Location) {
		r.report.Skips++
		r.log.Warn("a frame will never come; skipping to the next keyframe", "track", track, "group", missing.Group, "object", missing.Object)
	}
	if r.screen != nil {
		var timer *transport.Timer
		timer = loop.NewTimer(func() {
			r.draw()
			timer.Reset(loop.Now().Add(viewSlot))
		})
		timer.Reset(loop.Now().Add(viewSlot))
	}
}

func (r *receiver) connect(addr netip.AddrPort, url moqt.URL, tlsConfig *tls.Config, h moqt.Handler) (_ *moqt.Session, err error) {
	if r.steered, err = momq.Connect(r.loop, addr, url, tlsConfig, r.steering, h); err != nil {
		return nil, err
	}
	return r.steered.Session(), nil
}

func (r *receiver) ready(s *moqt.Session) {
	if err := r.steered.Err(); err != nil {
		r.log.Warn("going on without all the rules", "error", err)
	}
	r.logPaths(s)
	r.log.Info("waiting for a publisher", "namespace", r.config.Namespace.String())
	if r.sessions = append(r.sessions, s); r.subscriber == nil {
		r.subscriber = media.Subscribe(s, r.config)
	} else {
		r.subscriber.Resubscribe(s)
	}
}

// logPaths warns if fewer paths are in use than were asked for.
func (r *receiver) logPaths(s *moqt.Session) {
	var active []string
	for _, path := range s.Conn().AppendPaths(nil) {
		if path.State == transport.PathActive {
			active = append(active, path.Local.Addr().String())
		}
	}
	if len(active) < len(r.steering.Session.Transport.Paths) {
		r.log.Warn("not every path is open", "open", strings.Join(active, ","), "multipath", s.Conn().Multipath())
	}
}

func (r *receiver) busy(s *moqt.Session) bool { return r.subscriber.Session() == s }

func (r *receiver) closed(s *moqt.Session) {
	r.sessions = slices.DeleteFunc(r.sessions, func(open *moqt.Session) bool { return open == s })
	r.report.Paths = addReports(r.report.Paths, pathReports(s.Conn().Stats().Paths))
}

func (r *receiver) stop() {
	if r.subscriber == nil {
		r.config.OnDone(nil)
	} else {
		r.subscriber.Stop()
	}
}

func (r *receiver) draw() {
	var live []transport.PathInfo
	for _, s := range r.sessions {
		live = append(live, s.Conn().Stats().Paths...)
	}
	r.view.sample(addReports(r.report.Paths, pathReports(live)), live)
	if r.hold > 0 {
		r.hold -= min(r.report.Objects, 1)
		return
	}
	state := r.tracks
	switch {
	case len(r.sessions) == 0:
		state = "connecting"
	case r.subscriber.Session() == nil:
		state = ""
	}
	title := r.config.Namespace.String() + ": " + cmp.Or(state, "waiting for a publisher")
	r.screen.Draw(r.view.lines(title, r.report, terminal.Width(r.stderr)))
}
