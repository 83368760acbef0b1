package stage

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"sync"
)

const (
	// The period is prime, so that misplaced data does not match by accident.
	patternPeriod = 65521
	// maxPiece is the longest payload that is one slice. It holds a keyframe.
	maxPiece = 256 << 10
)

// All flows send pieces of one endless pattern, which is never written to: the
// senders copy nothing, and the receivers check every byte.
var pattern = sync.OnceValue(func() []byte {
	period := make([]byte, patternPeriod)
	_, _ = rand.NewChaCha8([32]byte{}).Read(period) // it cannot fail
	return bytes.Repeat(period, 2+maxPiece/patternPeriod)
})

// payload returns the size bytes of the pattern at offset.
func payload(offset int64, size int) []byte {
	start := int(offset % patternPeriod)
	return pattern()[start : start+size : start+size]
}

// appendPayload is payload for any size.
func appendPayload(b []byte, offset int64, size int) []byte {
	for done := 0; done < size; done += maxPiece {
		b = append(b, payload(offset+int64(done), min(size-done, maxPiece))...)
	}
	return b
}

func isPayload(offset int64, data []byte) bool {
	for piece := range slices.Chunk(data, maxPiece) {
		if !bytes.Equal(piece, payload(offset, len(piece))) {
			return false
		}
		offset += maxPiece
	}
	return true
}
