package outbox

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestQueueHoldsEachFrameOnceInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var q Queue
		var model []Ref
		t.Repeat(map[string]func(*rapid.T){
			"push": func(t *rapid.T) {
				first := rapid.Uint64Range(0, 2*scanLimit).Draw(t, "first")
				for i := range rapid.Uint64Range(1, scanLimit).Draw(t, "count") {
					ref := Ref{Kind: MaxStreamData, ID: first + i}
					if q.Push(ref); !slices.Contains(model, ref) {
						model = append(model, ref)
					}
				}
			},
			"pop": func(t *rapid.T) {
				for range rapid.IntRange(0, len(model)).Draw(t, "count") {
					if got := q.Pop(); got != model[0] {
						t.Fatalf("popped %v, want %v", got, model[0])
					}
					model = model[1:]
				}
			},
			"": func(t *rapid.T) {
				if q.Len() != len(model) {
					t.Fatalf("%d frames wait, want %d", q.Len(), len(model))
				}
			},
		})
	})
}
