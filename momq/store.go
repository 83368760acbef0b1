package momq

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/plait-quic/plait/moqt"
)

var (
	errNotAuthorized = errors.New("not authorized")
	errNotFound      = errors.New("no such rule")
)

// resultOf answers an operation that ended with err.
func resultOf(id uint64, err error) resultMessage {
	switch {
	case err == nil:
		return resultMessage{id, StatusOK, ""}
	case errors.Is(err, errNotAuthorized):
		// A reason would let a subscriber probe the operator's policy.
		return resultMessage{id, StatusNotAuthorized, ""}
	case errors.Is(err, errNotFound):
		return resultMessage{id, StatusNotFound, ""}
	case errors.Is(err, errLimit):
		return resultMessage{id, StatusRejected, err.Error()}
	}
	return resultMessage{id, StatusInvalidRule, err.Error()}
}

// A ruleStore holds the rules of one subscriber. An operation that fails leaves
// them as they were.
type ruleStore struct {
	limits *Limits
	// rules are in the order in which they prevail.
	rules []*installedRule
	// paidUntil is when the installations so far would end at the allowed rate.
	paidUntil time.Time
}

func (s *ruleStore) install(now time.Time, r Rule, authorize func(Rule) ([]moqt.Namespace, bool)) error {
	// The rate comes first, so that it bounds the cost of authorizing too.
	if !s.admit(now) {
		return fmt.Errorf("installations %w of %d a second", errLimit, s.limits.Rate)
	}
	e, err := s.limits.check(&r)
	if err != nil {
		return err
	}
	scope, ok := authorize(r)
	if !ok {
		return errNotAuthorized
	}
	if replaced := s.remove(r.ID) == nil; !replaced {
		if err := within(s.limits.Rules, len(s.rules)+1, "rules"); err != nil {
			return err
		}
	}
	r.Actions = nil // the parameters of unknown types have no limit of their own
	installed := &installedRule{Rule: r, effect: e, scope: scope}
	i, _ := slices.BinarySearchFunc(s.rules, installed, compareRules)
	s.rules = slices.Insert(s.rules, i, installed)
	return nil
}

func (s *ruleStore) remove(id uint64) error {
	i := slices.IndexFunc(s.rules, func(r *installedRule) bool { return r.ID == id })
	if i < 0 {
		return errNotFound
	}
	s.rules = slices.Delete(s.rules, i, i+1)
	return nil
}

// admit is a token bucket, kept as one time.
func (s *ruleStore) admit(now time.Time) bool {
	cost := time.Second / time.Duration(s.limits.Rate)
	if s.paidUntil.Before(now) {
		s.paidUntil = now
	}
	if s.paidUntil.Add(cost).Sub(now) > time.Duration(s.limits.Burst)*cost {
		return false
	}
	s.paidUntil = s.paidUntil.Add(cost)
	return true
}
