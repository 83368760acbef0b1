package momq

import (
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/scheduler"
)

// A ServerConfig is the operator's side of MoMQ. The operator's labels are
// those of the transport's configuration.
type ServerConfig struct {
	// Annotators add keys for rules to match, besides pending_iframe.
	Annotators []AnnotatorFactory
	// Rules hold in every MoMQ session, and come before the subscriber's
	// whatever their priority.
	Rules []Rule
	// FixedLabels are the keys of labels that a subscriber cannot set.
	FixedLabels []string
	// Authorize returns the prefixes of the namespaces that a subscriber's
	// rule may steer. With none, the rule is NOT_AUTHORIZED. It is called on
	// the session's loop. If it is nil, every rule steers all of its session.
	Authorize func(*moqt.Session, Rule) []moqt.Namespace
	// Scheduler replaces the transport's while a session has rules. The
	// default is [scheduler.Directed].
	Scheduler scheduler.Factory
	Limits    Limits
}

// A Server is the MoMQ of a relay. Its methods may be called from any goroutine.
type Server struct {
	config ServerConfig

	// operator is replaced whole, under mu. Sessions notice at their next
	// object or message, so the server need not know them.
	operator atomic.Pointer[operatorPolicy]
	mu       sync.Mutex

	sessions, rules atomic.Int64
	answers         [StatusNotFound + 1]atomic.Uint64
}

type operatorPolicy struct {
	rules []*installedRule
	// labels is nil while the transport's hold.
	labels func(local, remote netip.AddrPort) scheduler.Labels
}

// NewServer returns a server, or the fault of an operator's rule. A nil config
// is a good one.
func NewServer(config *ServerConfig) (*Server, error) {
	s := new(Server)
	if config != nil {
		s.config = *config
	}
	s.config.Limits = s.config.Limits.withDefaults()
	if s.config.Scheduler == nil {
		s.config.Scheduler = scheduler.Directed
	}
	s.operator.Store(new(operatorPolicy))
	if err := s.SetRules(s.config.Rules); err != nil {
		return nil, err
	}
	return s, nil
}

// Extension is an entry for [moqt.Config.Extensions]. MoMQ is for the last hop,
// so a session that the relay itself opens upstream stays plain MoQT.
func (s *Server) Extension(session *moqt.Session) moqt.Extension {
	if session.IsClient() {
		return moqt.Extension{}
	}
	return (&relaySession{server: s, session: session}).extension()
}

// SetRules replaces the operator's rules, in live sessions too. If one is
// invalid, nothing changes.
func (s *Server) SetRules(rules []Rule) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	next := *s.operator.Load()
	hits := map[string]*atomic.Uint64{}
	for _, r := range next.rules {
		hits[r.title()] = r.hits
	}
	next.rules = nil
	for _, r := range rules {
		e, err := defaultLimits.check(&r)
		if err != nil {
			return fmt.Errorf("operator's rule %q: %w", r.title(), err)
		}
		if hits[r.title()] == nil {
			hits[r.title()] = new(atomic.Uint64)
		}
		r.Match = slices.Clone(r.Match)
		next.rules = append(next.rules, &installedRule{Rule: r, effect: e, hits: hits[r.title()]})
	}
	slices.SortStableFunc(next.rules, compareRules)
	s.operator.Store(&next)
	return nil
}

// SetLabels makes labels the source of the operator's labels in place of the
// transport's configuration, in live MoMQ sessions too. It is called on their
// loops. Nil restores the transport's. No path changes its controller.
func (s *Server) SetLabels(labels func(local, remote netip.AddrPort) scheduler.Labels) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.operator.Store(&operatorPolicy{rules: s.operator.Load().rules, labels: labels})
}

// Stats are a server's counters. No key in them is a peer's choice.
type Stats struct {
	// Sessions counts the live sessions with MoMQ, and Rules their subscribers' rules.
	Sessions, Rules int
	// Answers counts the rule operations answered.
	Answers map[Status]uint64
	// Matches counts the objects that each of the operator's rules has
	// matched, by its name, or else its ID.
	Matches map[string]uint64
}

// Stats returns the counters as they stand.
func (s *Server) Stats() Stats {
	stats := Stats{
		Sessions: int(s.sessions.Load()),
		Rules:    int(s.rules.Load()),
		Answers:  map[Status]uint64{},
		Matches:  map[string]uint64{},
	}
	for status := range s.answers {
		stats.Answers[Status(status)] = s.answers[status].Load()
	}
	for _, r := range s.operator.Load().rules {
		stats.Matches[r.title()] = r.hits.Load()
	}
	return stats
}
