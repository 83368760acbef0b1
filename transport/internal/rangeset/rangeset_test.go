package rangeset

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestSetAgreesWithABitmap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const size = 48
		var set Set
		model := make([]bool, size+1)
		span := func(least uint64) (start, end uint64) {
			start = rapid.Uint64Range(0, size-1).Draw(t, "start")
			return start, min(start+rapid.Uint64Range(least, 12).Draw(t, "length"), size)
		}
		change := func(apply func(start, end uint64), to bool) func(*rapid.T) {
			return func(*rapid.T) {
				start, end := span(0)
				apply(start, end)
				for n := start; n < end; n++ {
					model[n] = to
				}
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"add": change(set.Add, true), "remove": change(set.Remove, false),
			"": func(t *rapid.T) {
				var want Set
				var count uint64
				for n := range uint64(size) {
					if !model[n] {
						continue
					}
					if count++; n == 0 || !model[n-1] {
						want = append(want, Range{Start: n})
					}
					want[len(want)-1].End = n + 1
				}
				start, end := span(1)
				if !slices.Equal(set, want) || set.Size() != count || set.Prefix() != uint64(slices.Index(model, false)) ||
					set.Covers(start, end) == slices.Contains(model[start:end], false) {
					t.Fatalf("the set is %v, want %v", set, want)
				}
			},
		})
	})
}
