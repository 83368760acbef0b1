package momq

import (
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport"
)

// A pathTable merges the labels that both ends give each live path.
type pathTable struct {
	conn  *transport.EventConn
	fixed []string
	// sources has an entry for each path of the view.
	sources map[scheduler.PathID]*labelSources
	// view is replaced, never changed, so that annotators may keep it.
	view []Path
}

type labelSources struct{ transport, subscriber scheduler.Labels }

// label replaces the subscriber's labels, unless the path has closed meanwhile.
func (t *pathTable) label(id scheduler.PathID, labels scheduler.Labels) {
	if sources := t.sources[id]; sources != nil {
		maps.DeleteFunc(labels, func(key, _ string) bool { return slices.Contains(t.fixed, key) })
		sources.subscriber = labels
	}
}

// sync brings the view and the scheduler's labels up to date, and reports
// whether the view changed.
func (t *pathTable) sync(operator func(local, remote netip.AddrPort) scheduler.Labels) bool {
	live := map[scheduler.PathID]*labelSources{}
	var view []Path
	for _, info := range t.conn.AppendPaths(nil) {
		s := t.sources[info.ID]
		if s == nil {
			s = &labelSources{transport: info.Labels}
		}
		merged := scheduler.Labels{}
		if operator != nil {
			maps.Copy(merged, operator(info.Local, info.Remote))
		} else {
			maps.Copy(merged, s.transport)
		}
		maps.Copy(merged, s.subscriber)
		if !maps.Equal(info.Labels, merged) && t.conn.SetPathLabels(info.ID, merged) != nil {
			continue
		}
		live[info.ID] = s
		view = append(view, Path{info.ID, statusOf(info.State), merged})
	}
	changed := !slices.EqualFunc(view, t.view, Path.equal)
	t.sources, t.view = live, view
	return changed
}

func statusOf(state transport.PathState) PathStatus {
	switch state {
	case transport.PathActive:
		return PathActive
	case transport.PathDegraded:
		return PathDegraded
	}
	return PathUnavailable
}

// A reporter sends PATH_STATE_REPORT at most once in a round trip: the
// subscriber could not act on more.
type reporter struct {
	session *moqt.Session
	table   *pathTable
	timer   *transport.Timer
	last    reportMessage
	next    time.Time
}

func (r *reporter) start(session *moqt.Session, table *pathTable) {
	r.session, r.table, r.timer = session, table, session.Loop().NewTimer(r.flush)
}

// flush reports the paths as soon as it may, unless they are by then as the
// subscriber last heard.
func (r *reporter) flush() {
	now := r.session.Loop().Now()
	if now.Before(r.next) {
		r.timer.Reset(r.next)
		return
	}
	if slices.EqualFunc(r.table.view, r.last.paths, Path.equal) {
		return
	}
	r.last = reportMessage{r.last.sequence + 1, r.table.view}
	_ = r.session.SendControl(typeReport, r.last.encode()) // fails only as the session closes

	// The report may take any path, so the slowest sets the pace. One that is
	// being validated has only a guess for its RTT.
	var rtt time.Duration
	for _, info := range r.session.Conn().AppendPaths(nil) {
		if info.State != transport.PathValidating {
			rtt = max(rtt, info.RTT)
		}
	}
	r.next = now.Add(rtt)
}
