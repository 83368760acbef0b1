package fec

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/plait-quic/plait/scheduler"
)

func filled(t *testing.T, r *rand.Rand, number uint64, sources int) (b *Block, data []string) {
	t.Helper()
	b = new(Block)
	b.Reset(number)
	for range sources {
		p := make([]byte, r.IntN(200))
		for i := range p {
			p[i] = byte(r.Uint32())
		}
		if err := b.Add(p); err != nil {
			t.Fatal(err)
		}
		data = append(data, string(p))
	}
	return b, data
}

// decode passes symbols through their wire form, and returns what they deliver.
func decode(t *testing.T, d *Decoder, b *Block, indexes ...int) (got []string) {
	t.Helper()
	for _, i := range indexes {
		s, err := ParseSymbol(b.Symbol(i).Append(nil))
		if err == nil {
			err = d.Add(s, func(p []byte) { got = append(got, string(p)) })
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return got
}

func TestAnyKSymbolsRestoreABlockOnce(t *testing.T) {
	r, d := rand.New(rand.NewPCG(1, 1)), NewDecoder(1<<20)
	for number, k := range []int{1, 1, 2, 3, 10, 11, 16, 16, 32, 32, 100, MaxSources} {
		b, want := filled(t, r, uint64(number), k)
		order := r.Perm(MaxSymbols)
		got := decode(t, d, b, order[:k]...)
		slices.Sort(got)
		if slices.Sort(want); !slices.Equal(got, want) {
			t.Errorf("%d sources: restored %d symbols, or the wrong ones", k, len(got))
		}
		if again := decode(t, d, b, order...); len(again) > 0 || d.held != 0 {
			t.Errorf("%d sources: %d delivered again, %d bytes held", k, len(again), d.held)
		}
	}
}

// Sources that leave before their block closes do not tell its size.
func TestEveryOrderOfAShortBlock(t *testing.T) {
	r := rand.New(rand.NewPCG(4, 4))
	for range 500 {
		b, want := filled(t, r, 0, 3)
		var wire [][]byte
		for i := range 5 {
			wire = append(wire, b.Symbol(i).Append(nil))
		}
		var got []string
		d := NewDecoder(1 << 20)
		for _, i := range r.Perm(5)[r.IntN(3):] {
			s, err := ParseSymbol(wire[i])
			if err := errors.Join(err, d.Add(s, func(p []byte) { got = append(got, string(p)) })); err != nil {
				t.Fatal(err)
			}
		}
		slices.Sort(got)
		if slices.Sort(want); !slices.Equal(got, want) {
			t.Fatalf("restored %d symbols, or the wrong ones", len(got))
		}
	}
}

func TestADecoderKeepsToItsLimits(t *testing.T) {
	const limit = 10_000
	r, d := rand.New(rand.NewPCG(2, 2)), NewDecoder(limit)
	first, _ := filled(t, r, 0, 3)
	decode(t, d, first, 0)
	for number := range uint64(window + 100) {
		b, _ := filled(t, r, number+1, 2)
		if decode(t, d, b, 0); d.held > limit || len(d.blocks) > window {
			t.Fatalf("%d bytes held for %d blocks", d.held, len(d.blocks))
		}
		if number == 1000 && len(decode(t, d, first, 0, 1, 3)) != 1 {
			t.Error("a block that was given up should pass its new source, and no more")
		}
	}
	if len(decode(t, d, first, 0, 1, 2)) > 0 {
		t.Error("a forgotten block was delivered")
	}
}

func TestContradictionsAreRefused(t *testing.T) {
	repair := Symbol{Index: 3, Sources: 3, Data: make([]byte, 4)}
	for name, symbols := range map[string][]Symbol{
		"too many sources":      {{Sources: MaxSources + 1}},
		"negative index":        {{Index: -1}},
		"index beyond the code": {{Index: MaxSymbols, Sources: 1, Data: repair.Data}},
		"too large":             {{Data: make([]byte, MaxSymbolSize+1)}},
		"repair too short":      {{Index: 1, Sources: 1, Data: []byte{0}}},
		"two block sizes":       {repair, {Index: 4, Sources: 2, Data: repair.Data}},
		"two repair sizes":      {repair, {Index: 4, Sources: 3, Data: make([]byte, 5)}},
		"source beyond the end": {{Index: 5}, repair},
		"source too long":       {repair, {Data: make([]byte, 3)}},
		"restored length":       {{Index: 1, Sources: 1, Data: []byte{9, 9, 9}}},
	} {
		d := NewDecoder(1 << 20)
		for i, s := range symbols {
			if err := d.Add(s, func([]byte) {}); errors.Is(err, ErrMalformed) != (i == len(symbols)-1) {
				t.Errorf("%s: symbol %d gave %v", name, i, err)
			}
		}
	}
}

func TestABlockRefusesWhatItCannotCode(t *testing.T) {
	b, _ := filled(t, rand.New(rand.NewPCG(3, 3)), 0, 2)
	if err := b.Add(make([]byte, MaxSymbolSize+1)); !errors.Is(err, ErrTooLarge) {
		t.Error(err)
	}
	b.Symbol(2)
	if err := b.Add(nil); !errors.Is(err, ErrBlockClosed) {
		t.Error(err)
	}
}

func TestParityFollowsThePathsInUse(t *testing.T) {
	var e Estimator
	carry := func(symbols, oneIn int, paths ...scheduler.PathID) {
		for i := range symbols {
			path := paths[i%len(paths)]
			e.Observe(path, path == 1 && oneIn > 0 && i/len(paths)%oneIn == 0)
		}
	}
	if carry(2000, 10, 0, 1); math.Abs(e.Loss()-0.05) > 0.01 || Parity(32, e.Loss()) < 3 {
		t.Errorf("half of the symbols on a path that loses a tenth: %v", e.Loss())
	}
	if carry(200, 0, 0); Parity(32, e.Loss()) != 0 {
		t.Errorf("an idle path adds parity: %v", e.Loss())
	}
	if carry(100, 10, 1); e.Loss() < 0.08 {
		t.Errorf("back on the lossy path: %v", e.Loss())
	}
	if carry(1500, 0, 1); Parity(32, e.Loss()) != 0 || len(e.paths) != 1 {
		t.Errorf("after the loss has ended: %v on %d paths", e.Loss(), len(e.paths))
	}
	carry(100, 1, 1)
	if carry(1, 0, 1); Parity(32, e.Loss()) != 0 {
		t.Errorf("an outage counts as loss of %v", e.Loss())
	}
	if got := Parity(8, 1); got != 8 {
		t.Errorf("at total loss: %d", got)
	}
}

func FuzzDecoder(f *testing.F) {
	f.Add([]byte{4, 0, 0, 0, 7, 6, 0, 2, 2, 0, 1, 9})
	f.Add([]byte{4, 0, 0, 0, 7, 6, 0, 1, 1, 0, 1, 7})
	f.Fuzz(func(t *testing.T, script []byte) {
		const limit = 256
		d, added, delivered := NewDecoder(limit), 0, 0
		for len(script) > 0 {
			end := min(1+int(script[0]), len(script))
			if s, err := ParseSymbol(script[1:end]); err == nil {
				added++
				_ = d.Add(s, func([]byte) { delivered++ }) // it goes on after a refusal
			}
			if script = script[end:]; d.held < 0 || d.held > limit || delivered > added {
				t.Fatalf("%d bytes held, %d symbols from %d", d.held, delivered, added)
			}
		}
	})
}
