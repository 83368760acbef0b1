package daemon

import (
	"errors"
	"sync/atomic"

	"github.com/plait-quic/plait/momq"
	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/moqt/relay"
	"github.com/plait-quic/plait/moqt/token"
)

// refusalReasons name the gate's errors for the operator. A peer is told less.
var refusalReasons = [...]struct {
	name string
	err  error
}{
	{"missing", token.ErrMissing}, {"malformed", token.ErrMalformed}, {"signature", token.ErrSignature},
	{"expired", token.ErrExpired}, {"early", token.ErrEarly}, {"scope", token.ErrScope},
}

// access puts one gate before both requests and rules, and counts its refusals.
type access struct {
	gate     *token.Gate
	refusals [len(refusalReasons)]atomic.Int64
}

func newAccess(keys []*token.PublicKey) *access { return &access{gate: token.NewGate(keys...)} }

func (a *access) request(r relay.Request) (relay.Grant, error) {
	grant, err := a.gate.Authorize(r)
	a.count(err)
	return grant, err
}

func (a *access) rule(s *moqt.Session, _ momq.Rule) []moqt.Namespace {
	scope, err := a.gate.RuleScope(s)
	a.count(err)
	return scope
}

func (a *access) count(err error) {
	for i, reason := range refusalReasons {
		if errors.Is(err, reason.err) {
			a.refusals[i].Add(1)
		}
	}
}
