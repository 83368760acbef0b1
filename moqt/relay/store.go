package relay

import (
	"sync/atomic"

	"github.com/plait-quic/plait/moqt/internal/cache"
)

// A store is a shard's part of the cache. Any part may grow to the whole: once
// their sum is over the limit, the oldest objects go, on whichever loop they are.
type store struct {
	budget  cache.Budget
	counted int // of the budget, in the relay's sum
	// oldest is when the oldest entry arrived, in Unix nanoseconds, or zero.
	oldest atomic.Int64
	// summoned says that another loop's call to evict is in the mailbox.
	summoned atomic.Bool
}

// account follows every change to the shard's caches.
func (s *shard) account() {
	for s.report() > s.relay.cacheSize {
		if other := s.olderStore(); other != nil {
			other.summon()
			return
		}
		if !s.budget.Evict() {
			return
		}
	}
}

// report tells the other loops how this part stands, and returns the sum.
func (s *shard) report() int64 {
	var oldest int64
	if arrived, ok := s.budget.Oldest(); ok {
		oldest = arrived.UnixNano()
	}
	s.oldest.Store(oldest)
	change := s.budget.Used() - s.counted
	s.counted += change
	return s.relay.cached.Add(int64(change))
}

// olderStore returns the shard with the oldest entry, unless this one's is nearly
// as old. The slack of an eighth lets busy loops evict without talking.
func (s *shard) olderStore() (older *shard) {
	now := s.loop.Now().UnixNano()
	before := int64(1<<63 - 1)
	if own := s.oldest.Load(); own != 0 {
		before = own - max(now-own, 0)/8
	}
	for _, other := range s.relay.shards {
		if at := other.oldest.Load(); at != 0 && at < before {
			older, before = other, at
		}
	}
	return older
}

func (s *shard) summon() {
	if !s.summoned.Swap(true) {
		s.loop.Post(func() {
			s.summoned.Store(false)
			s.account()
		})
	}
}
