package ring

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestQueueAgreesWithASlice(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var q Queue[int]
		var model []int
		last := 0
		t.Repeat(map[string]func(*rapid.T){
			"push": func(*rapid.T) {
				last++
				q.Push(last)
				model = append(model, last)
			},
			"extend": func(t *rapid.T) {
				slot := q.Extend()
				if *slot != 0 || slot != q.Back() {
					t.Fatalf("a new element holds %d", *slot)
				}
				last++
				*slot, model = last, append(model, last)
			},
			"pop": func(t *rapid.T) {
				if len(model) == 0 {
					t.Skip()
				}
				if got := q.Pop(); got != model[0] {
					t.Fatalf("popped %d of %v", got, model)
				}
				model = model[1:]
			},
			"": func(t *rapid.T) {
				var got []int
				for i := range q.Len() {
					got = append(got, *q.At(i))
				}
				target := rapid.IntRange(0, last+1).Draw(t, "target")
				index, _ := slices.BinarySearch(model, target)
				if !slices.Equal(got, model) || q.Search(func(v *int) bool { return *v >= target }) != index {
					t.Fatalf("the queue is %v, want %v", got, model)
				}
			},
		})
	})
}
