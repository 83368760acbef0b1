package moqt

import (
	"slices"

	"github.com/plait-quic/plait/moqt/internal/wire"
)

// An alias leads to a subscription or, where a draft allows it, to several of one
// track. The publisher then sends an object once for each that wants it, and does
// not say which copy is whose.
// https://www.ietf.org/archive/id/draft-ietf-moq-transport-19.html#name-subscriptions
type alias struct {
	subscriptions []*Subscription
	// claims are the latest copies that were handed out while it was shared.
	claims []claim
}

// A claim names a subgroup or a datagram, and who has got a copy.
type claim struct {
	by        *Subscription
	group, id uint64
	datagram  bool
}

const maxClaims = 64

// owner returns whose copy it is that begins with an object, or nil.
func (a *alias) owner(h *wire.Object) *Subscription {
	if len(a.subscriptions) == 1 {
		return a.subscriptions[0]
	}
	c := claim{group: h.Group, id: h.Subgroup, datagram: h.Datagram}
	if h.Datagram {
		c.id = h.ID
	}
	var again *Subscription // for a subgroup that goes on after a reset
	for _, c.by = range a.subscriptions {
		if !c.by.wants(h) {
			continue
		}
		if again = c.by; !slices.Contains(a.claims, c) {
			a.claims = append(a.claims[max(0, len(a.claims)+1-maxClaims):], c)
			break
		}
	}
	return again
}

// wants applies the subscription's filters as its publisher does.
func (sub *Subscription) wants(h *wire.Object) bool {
	o := *h
	if o.DefaultPriority {
		o.Priority = sub.defaultPriority
	}
	start, endGroup := Filter{sub.options.params().Filter.Value}.bounds(&sub.info)
	return !sub.options.Paused && (Location{o.Group, o.ID}).Compare(start) >= 0 && o.Group <= endGroup &&
		(sub.ranges.Check(sub.session.peer.maxRanges) != nil || sub.ranges.Pass(sub.info.Properties, &o))
}

// A shared alias is the consumer of a stream until its first object tells whose it is.

func (a *alias) begin(r *inStream, header *wire.Object) (Object, bool) {
	sub := a.owner(header)
	if sub == nil {
		r.stop(ResetCanceled)
		return Object{}, false
	}
	sub.attach(r)
	return sub.begin(r, header)
}

// streamEnded leaves a stream without objects uncounted, which costs its
// subscription a wait at the end.
func (*alias) streamEnded(*inStream, error) {}
func (*alias) deliver(*inStream, Object)    {}
func (*alias) abort(ResetCode, error)       {}

// checkAlias returns an error if the alias is taken.
// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-track-alias
func (in *inbound) checkAlias(id uint64, name FullName) error {
	mayShare := in.session.draft.AllowsDuplicates()
	// After PUBLISH_DONE the publisher is free to use it again.
	if roles(in.session, func(s *Subscription) bool {
		return s.hasAlias && s.alias == id && s.done == nil && (!mayShare || !s.name.equal(name))
	}) != nil {
		return &SessionError{Code: SessionDuplicateAlias}
	}
	return nil
}

func (in *inbound) addAlias(sub *Subscription) {
	a := in.aliases[sub.alias]
	if a == nil {
		if a = new(alias); in.aliases == nil {
			in.aliases = map[uint64]*alias{}
		}
		in.aliases[sub.alias] = a
	}
	a.subscriptions = append(slices.DeleteFunc(a.subscriptions, func(s *Subscription) bool { return s.done != nil }), sub)
	in.retired = without(in.retired, sub.alias)
}

func (in *inbound) unbind(sub *Subscription) {
	if a := in.aliases[sub.alias]; a != nil {
		if a.subscriptions = without(a.subscriptions, sub); len(a.subscriptions) > 0 {
			return
		}
	}
	delete(in.aliases, sub.alias)
	in.retired = append(in.retired[max(0, len(in.retired)+1-maxRetiredAliases):], sub.alias)
}
