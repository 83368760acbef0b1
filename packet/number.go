package packet

import "math/bits"

// NumberLen returns how many bytes of a packet number to send, when firstUnacked
// is one more than the largest number acknowledged.
// https://www.rfc-editor.org/rfc/rfc9000#appendix-A.2
func NumberLen(number, firstUnacked uint64) int {
	return min((bits.Len64(number-firstUnacked+1)+8)/8, 4)
}

// ExpandNumber recovers a packet number from its last size bytes: it is the
// candidate nearest to the one expected.
// https://www.rfc-editor.org/rfc/rfc9000#appendix-A.3
func ExpandNumber(truncated uint64, size int, expected uint64) uint64 {
	window := uint64(1) << (8 * size)
	number := expected&^(window-1) | truncated
	switch {
	case number+window/2 <= expected && number < 1<<62-window:
		return number + window
	case number > expected+window/2 && number >= window:
		return number - window
	}
	return number
}

func appendNumber(b []byte, number uint64, size int) []byte {
	for shift := 8 * (size - 1); shift >= 0; shift -= 8 {
		b = append(b, byte(number>>shift))
	}
	return b
}
