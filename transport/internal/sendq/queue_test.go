package sendq

import (
	"cmp"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/plait-quic/plait/scheduler"
)

// A place is what the model knows of a queued entry.
type place struct {
	entry       *Entry
	class       scheduler.Class
	priority    uint8
	turn, bound int
	lane        *Lane // nil until it is parked
}

func TestQueueAgreesWithSorting(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var q Queue
		var entries [12]Entry
		var model []*place
		lanes, closed, turns := []*Lane{new(Lane), new(Lane), &q.Starved}, map[*Lane]Classes{}, 0
		q.AddLane(lanes[0])
		q.AddLane(lanes[1])
		queued := func(t *rapid.T) *place {
			if len(model) == 0 {
				t.Skip()
			}
			return model[rapid.IntRange(0, len(model)-1).Draw(t, "queued")]
		}
		t.Repeat(map[string]func(*rapid.T){
			"update": func(t *rapid.T) {
				for _, n := range rapid.SliceOfN(rapid.IntRange(0, len(entries)-1), 1, 4).Draw(t, "entries") {
					i := slices.IndexFunc(model, func(p *place) bool { return p.entry == &entries[n] })
					if i < 0 {
						turns++
						i, model = len(model), append(model, &place{entry: &entries[n], turn: turns})
					}
					p := model[i]
					p.priority, p.lane, p.bound = rapid.Uint8Max(2).Draw(t, "priority"), nil, 0
					p.class = scheduler.Class(rapid.IntRange(int(scheduler.Critical), int(scheduler.Low)).Draw(t, "class"))
					q.Update(p.entry, scheduler.Rank{Class: p.class, Priority: p.priority}, 0)
				}
			},
			"remove": func(t *rapid.T) {
				p := queued(t)
				q.Remove(p.entry)
				model = slices.DeleteFunc(model, func(other *place) bool { return other == p })
			},
			"yield": func(t *rapid.T) {
				p := queued(t)
				q.Yield(p.entry)
				turns++
				p.turn = turns
			},
			"park": func(t *rapid.T) {
				p := queued(t)
				p.lane, p.bound = lanes[rapid.IntRange(0, 2).Draw(t, "lane")], rapid.IntRange(0, 9).Draw(t, "bound")
				q.Park(p.entry, p.lane, p.bound)
				closed[p.lane] |= Only(p.class)
			},
			"close": func(t *rapid.T) {
				class := queued(t).class
				q.Close(class)
				for _, l := range append(lanes, nil) {
					closed[l] |= Only(class)
				}
			},
			"flush": func(*rapid.T) {
				q.Flush(lanes[0])
				for _, p := range model {
					if p.lane == lanes[0] {
						p.lane, p.bound = nil, 0
					}
				}
			},
			"open": func(t *rapid.T) {
				closed = map[*Lane]Classes{&q.Starved: Classes(rapid.Uint8().Draw(t, "starved"))}
				q.Open(^closed[&q.Starved])
			},
			"": func(t *rapid.T) {
				slices.SortFunc(model, func(a, b *place) int {
					return cmp.Or(cmp.Compare(a.class, b.class), cmp.Compare(b.priority, a.priority), a.turn-b.turn)
				})
				var want *Entry
				var waiting Classes
				bound := map[*Lane]int{}
				for _, p := range model {
					waiting |= Only(p.class)
					if bound[p.lane] += p.bound; want == nil && !closed[p.lane].Has(p.class) {
						want = p.entry
					}
				}
				if got := q.Next(); got != want || q.Len() != len(model) || q.Waiting() != waiting || lanes[0].Queued(nil, 0) != bound[lanes[0]] {
					t.Fatalf("next is %+v of %d, want %+v of %d", got, q.Len(), want, len(model))
				}
			},
		})
	})
}

func TestHistoryForgetsOldMessages(t *testing.T) {
	var h History
	first := h.NewMessage()
	h.Place(first, 0)
	for range historySize - 1 {
		h.NewMessage()
	}
	if h.Path(first) != On(0) || h.Path(first+1) != 0 || h.Path(first+historySize) != 0 {
		t.Error("only the first message has a path")
	}
	if last := h.NewMessage(); h.Path(first) != 0 || h.Path(last) != 0 {
		t.Error("a path outlives its message")
	}
}
