package packet

import (
	"bytes"
	"encoding/hex"
	"strings"
	"testing"
)

func unhex(s string) []byte {
	b, err := hex.DecodeString(strings.ReplaceAll(s, " ", ""))
	if err != nil {
		panic(err)
	}
	return b
}

// https://www.rfc-editor.org/rfc/rfc9000#appendix-A.1
func TestVarint(t *testing.T) {
	for wire, want := range map[string]uint64{
		"c2197c5eff14e88c": 151288809941952652, "9d7f3e7d": 494878333, "7bbd": 15293, "25": 37,
		"3f": 63, "4040": 64, "7fff": 16383, "80004000": 16384,
		"bfffffff": 1<<30 - 1, "c000000040000000": 1 << 30, "ffffffffffffffff": MaxVarint,
	} {
		b := unhex(wire)
		if v, n := ReadVarint(b); v != want || n != len(b) || VarintLen(want) != n || !bytes.Equal(AppendVarint(nil, want), b) {
			t.Errorf("%s reads as %d in %d bytes; %d is written as %x", wire, v, n, want, AppendVarint(nil, want))
		}
		if _, n := ReadVarint(b[:len(b)-1]); n != 0 {
			t.Errorf("%s can be read without its last byte", wire)
		}
	}
	if v, n := ReadVarint(unhex("4025")); v != 37 || n != 2 {
		t.Errorf("a long encoding of 37 reads as %d in %d bytes", v, n)
	}
}

// https://www.rfc-editor.org/rfc/rfc9000#appendix-A.2
func TestPacketNumberExamples(t *testing.T) {
	if a, b := NumberLen(0xac5c02, 0xabe8b3+1), NumberLen(0xace8fe, 0xabe8b3+1); a != 2 || b != 3 {
		t.Errorf("the numbers take %d and %d bytes, want 2 and 3", a, b)
	}
	if got := ExpandNumber(0x9b32, 2, 0xa82f30ea+1); got != 0xa82f9b32 {
		t.Errorf("expanded to %#x", got)
	}
}

// The receiver may expect anything from the first number unacknowledged to the one sent.
func FuzzPacketNumber(f *testing.F) {
	for _, ahead := range []uint32{0, 126, 127, 128, 1<<15 - 1, 1 << 23, 1<<31 - 1} {
		f.Add(uint64(255), ahead)
		f.Add(MaxVarint-uint64(ahead), ahead)
	}
	f.Fuzz(func(t *testing.T, firstUnacked uint64, ahead uint32) {
		firstUnacked &= MaxVarint
		number := min(firstUnacked+uint64(ahead%(1<<31)), MaxVarint)
		size := NumberLen(number, firstUnacked)
		c := cursor{rest: appendNumber(nil, number, size)}
		truncated := c.uint(uint64(size))
		for _, expected := range []uint64{firstUnacked, number} {
			if got := ExpandNumber(truncated, size, expected); got != number {
				t.Fatalf("%d in %d bytes expands to %d near %d", number, size, got, expected)
			}
		}
	})
}
