package cache

import (
	"maps"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/plait-quic/plait/moqt/internal/wire"
)

type location = wire.Location

var t0 = time.Unix(1000, 0)

func at(group, object uint64) location { return location{Group: group, Object: object} }

func add(t *Track[location], now time.Time, l location) {
	t.Add(now, Span{At: l, Len: 100, Size: 100}, l)
}

func read(t *Track[location], now time.Time, c *Cursor) (all []location) {
	for {
		page := t.Read(now, c)
		if len(page) == 0 {
			return all
		}
		all = append(all, page...)
	}
}

// Whatever true facts the cache is told, in any order and under eviction, a
// fetch never presents an object that exists as one that does not.
func TestReadNeverHidesAnObject(t *testing.T) {
	somewhere := rapid.Custom(func(t *rapid.T) location {
		return at(rapid.Uint64Range(0, 4).Draw(t, "group"), rapid.Uint64Range(0, 4).Draw(t, "object"))
	})
	rapid.Check(t, func(t *rapid.T) {
		truth := slices.SortedFunc(maps.Keys(rapid.MapOfN(somewhere, rapid.Bool(), 1, 12).Draw(t, "objects")), location.Compare)
		budget := &Budget{Limit: rapid.SampledFrom([]int{2000, 1 << 20}).Draw(t, "limit")}
		track := New[location](budget)
		var facts []func()
		from := at(0, 0)
		for _, l := range append(slices.Clone(truth), at(9, 0)) {
			facts = append(facts, func() { add(track, t0, l) })
			if gap := from; gap != l {
				facts = append(facts, func() { track.Absent(t0, gap, l.Previous()) })
			}
			from = l.Next()
		}
		facts = rapid.Permutation(facts).Draw(t, "order")
		withheld := rapid.IntRange(0, 2).Draw(t, "withheld")
		for _, tell := range facts[withheld:] {
			tell()
		}

		ends := slices.SortedFunc(slices.Values(rapid.SliceOfN(somewhere, 2, 2).Draw(t, "range")), location.Compare)
		want := slices.DeleteFunc(truth, func(l location) bool { return l.Compare(ends[0]) < 0 || l.Compare(ends[1]) > 0 })
		descending := rapid.Bool().Draw(t, "descending")
		if descending {
			slices.SortStableFunc(want, func(a, b location) int { return int(b.Group) - int(a.Group) })
		}
		c := NewCursor(ends[0], ends[1], descending)
		got := read(track, t0, c)
		if len(got) > len(want) || !slices.Equal(got, want[:len(got)]) || c.Done() && len(got) < len(want) {
			t.Fatalf("read %v (done: %v), want %v", got, c.Done(), want)
		}
		if !c.Done() && withheld == 0 && budget.Limit > 2000 {
			t.Fatalf("stuck at %v although all is known", c.Next())
		}
		if budget.Used() > budget.Limit {
			t.Fatalf("%d bytes used of %d", budget.Used(), budget.Limit)
		}
		if track.Clear(); budget.Used() != 0 {
			t.Fatalf("%d bytes used by nothing", budget.Used())
		}
	})
}

func TestSkipPassesOnlyWhatIsUnknown(t *testing.T) {
	track := New[location](&Budget{Limit: 1 << 20})
	add(track, t0, at(2, 0))
	track.Add(t0, Span{At: at(2, 1), Len: 1, Size: 2}, at(2, 1))
	c := NewCursor(at(0, 0), at(3, 5), false)
	var skipped, got []location
	for got = read(track, t0, c); !c.Done(); got = append(got, read(track, t0, c)...) {
		if track.Arriving(c) != (c.Next() == at(2, 1)) {
			t.Errorf("wrong about %v arriving", c.Next())
		}
		skipped = append(skipped, track.Skip(c))
	}
	if !slices.Equal(got, []location{at(2, 0)}) || !slices.Equal(skipped, []location{at(1, wire.WholeGroup), at(2, 1), at(3, 5)}) {
		t.Errorf("read %v and skipped to %v", got, skipped)
	}
}

func TestPiecesMustFit(t *testing.T) {
	track := New[string](&Budget{Limit: 1 << 20})
	track.Add(t0, Span{Offset: 1, Len: 1, Size: 2}, "headless")
	track.Add(t0, Span{Len: 1, Size: 2}, "a")
	track.Add(t0, Span{Offset: 1, Len: 2, Size: 3}, "of another size")
	track.Add(t0, Span{Offset: 1, Len: 1, Size: 2}, "b")
	track.Add(t0, Span{Len: 2, Size: 2}, "a duplicate")
	if got := track.Read(t0, NewCursor(at(0, 0), at(0, 0), false)); !slices.Equal(got, []string{"a", "b"}) {
		t.Errorf("got %q", got)
	}
}

func TestAge(t *testing.T) {
	track := New[location](&Budget{Limit: 1 << 20})
	holds := func(now time.Time, l location) bool { return len(read(track, now, NewCursor(l, l, false))) == 1 }
	later := t0.Add(MaxAge + 1)
	add(track, t0, at(0, 0))
	if add(track, later, at(0, 1)); !holds(later, at(0, 0)) {
		t.Error("the newest group aged")
	}
	if add(track, later, at(1, 0)); holds(later, at(0, 0)) || !holds(later, at(0, 1)) {
		t.Error("a new group does not drop exactly the old objects")
	}
	if track.Lifetime = time.Second; holds(later.Add(2*time.Second), at(1, 0)) {
		t.Error("an object outlives the publisher's limit")
	}
}
