package mediatest

import (
	"encoding/binary"
	"math/rand/v2"
)

// FrameRate is that of all the video here.
const FrameRate = 25

// A Clip is the shape of a video.
type Clip struct {
	Frames int
	GOP    int // frames from one keyframe to the next
	Size   int // of a frame, roughly; keyframes are four times as large
}

// frame returns the same noise for the same frame of the same track.
func (c Clip) frame(track, n int) []byte {
	size := c.Size + n%7
	if track == VideoTrack && n%c.GOP == 0 {
		size *= 4
	}
	b := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(track), byte(n), byte(n >> 8)}).Read(b) // it never fails
	return b
}

// IVF returns the clip as an IVF file of "VP80" or "VP90".
func (c Clip) IVF(fourcc string) []byte {
	le := binary.LittleEndian
	b := append([]byte("DKIF\x00\x00\x20\x00"), fourcc...)
	b = le.AppendUint16(le.AppendUint16(b, 320), 180)
	b = le.AppendUint32(le.AppendUint32(b, 2*FrameRate), 2)
	b = le.AppendUint32(le.AppendUint32(b, uint32(c.Frames)), 0)
	for n := range c.Frames {
		frame := c.frame(VideoTrack, n)
		key, inter := byte(0x10), byte(0x11)
		if fourcc == "VP90" {
			key, inter = 0x82, 0x86
		}
		if frame[0] = inter; n%c.GOP == 0 {
			frame[0] = key
		}
		b = le.AppendUint64(le.AppendUint32(b, uint32(len(frame))), uint64(n))
		b = append(b, frame...)
	}
	return b
}
