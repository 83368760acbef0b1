package momq

import (
	"errors"
	"fmt"
	"slices"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport"
)

// A relaySession is the relay's end of one session. Sessions share nothing that
// a subscriber can change.
type relaySession struct {
	server   *Server
	session  *moqt.Session
	operator *operatorPolicy

	store      ruleStore
	paths      pathTable
	reporter   reporter
	annotators []Annotator
	steering   steering
	// hasRules is set while the session has the scheduler for rules, and stale
	// while the steering's policy lags behind them.
	hasRules, stale bool
}

func (s *relaySession) extension() moqt.Extension {
	return moqt.Extension{
		Option:    optionEnable,
		Value:     1,
		Messages:  []uint64{typeRule, typeLabels},
		OnStart:   s.start,
		OnMessage: s.onMessage,
		OnPath:    func(transport.PathInfo) { s.syncPaths() },
		Direct:    s.direct,
		OnQueued:  s.queued,
		OnReceipt: s.steering.pending.onReceipt,
		OnClose:   s.close,
	}
}

func (s *relaySession) start(uint64) {
	config := &s.server.config
	s.server.sessions.Add(1)
	s.store.limits = &config.Limits
	s.paths = pathTable{conn: s.session.Conn(), fixed: config.FixedLabels}
	s.reporter.start(s.session, &s.paths)
	s.steering.pending.conn = s.session.Conn()
	s.annotators = []Annotator{s.steering.pending.annotator()}
	for _, factory := range config.Annotators {
		s.annotators = append(s.annotators, factory(s.session))
	}
	s.followOperator()
}

func (s *relaySession) close() {
	s.reporter.timer.Stop()
	s.server.sessions.Add(-1)
	s.server.rules.Add(-int64(len(s.store.rules)))
}

func (s *relaySession) followOperator() {
	if latest := s.server.operator.Load(); latest != s.operator {
		s.operator = latest
		s.rulesChanged()
		s.syncPaths()
	}
}

func (s *relaySession) rulesChanged() {
	s.stale = true
	hasRules := len(s.operator.rules)+len(s.store.rules) > 0
	switch {
	case hasRules && !s.hasRules:
		s.session.Conn().SetScheduler(s.server.config.Scheduler())
	case s.hasRules && !hasRules:
		s.session.Conn().SetScheduler(nil)
	}
	s.hasRules = hasRules
}

func (s *relaySession) syncPaths() {
	if !s.paths.sync(s.operator.labels) {
		return
	}
	for _, a := range s.annotators {
		if a.OnPaths != nil {
			a.OnPaths(s.paths.view)
		}
	}
	s.reporter.flush()
}

func (s *relaySession) direct(o *moqt.Outgoing, d *scheduler.Directive) {
	s.followOperator()
	if !s.hasRules {
		return
	}
	// Arranging the rules only here makes a burst of changes cost one pass.
	if s.stale {
		s.steering.setPolicy(newPolicy(slices.Concat(s.operator.rules, s.store.rules), s.annotators))
		s.stale = false
	}
	s.steering.direct(s.session.Loop().Now(), o, d)
}

func (s *relaySession) queued(o *moqt.Outgoing, _ *scheduler.Directive, id scheduler.MessageID) {
	if s.hasRules {
		s.steering.queued(o, id)
	}
}

func (s *relaySession) onMessage(typ uint64, body []byte) error {
	s.followOperator()
	if typ == typeRule {
		return s.onRule(body)
	}
	if err := s.onLabels(body); err != nil {
		return fmt.Errorf("PATH_LABEL_UPDATE: %w", err)
	}
	return nil
}

// onLabels closes the session for a fault, since no result answers labels.
func (s *relaySession) onLabels(body []byte) error {
	var m labelsMessage
	if err := m.decode(body); err != nil {
		return err
	}
	if err := CheckLabels(m.labels); err != nil {
		return err
	}
	// The path may be so new that the session has not heard of it yet.
	s.syncPaths()
	s.paths.label(m.path, m.labels)
	s.syncPaths()
	return nil
}

func (s *relaySession) onRule(body []byte) error {
	var m ruleMessage
	err := m.decode(body)
	if errors.Is(err, errNoRuleID) {
		return err
	}
	before := len(s.store.rules)
	switch {
	case err != nil:
	case m.op == opRemove:
		err = s.store.remove(m.rule.ID)
	default:
		err = s.store.install(s.session.Loop().Now(), m.rule, s.authorize)
	}
	if err == nil {
		s.server.rules.Add(int64(len(s.store.rules) - before))
		s.rulesChanged()
	}
	result := resultOf(m.rule.ID, err)
	s.server.answers[result.status].Add(1)
	return s.session.SendControl(typeResult, result.encode())
}

func (s *relaySession) authorize(r Rule) (scope []moqt.Namespace, ok bool) {
	if s.server.config.Authorize == nil {
		return nil, true
	}
	scope = s.server.config.Authorize(s.session, r)
	return scope, len(scope) > 0
}
