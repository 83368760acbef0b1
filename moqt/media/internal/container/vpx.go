package container

import "fmt"

// isVP8Keyframe reads the frame tag, whose lowest bit is clear in a keyframe.
// https://www.rfc-editor.org/rfc/rfc6386#section-9.1
func isVP8Keyframe(frame []byte) bool { return len(frame) > 0 && frame[0]&1 == 0 }

// vp9Header reads the start of the uncompressed header: a marker of 2, the
// profile's low and high bits, a reserved bit in profile 3, show_existing_frame
// and frame_type, which is clear in a keyframe. (VP9 specification, section 6.2.)
func vp9Header(frame []byte) (profile, depth int, key bool) {
	if len(frame) == 0 || frame[0]>>6 != 2 {
		return 0, 8, false
	}
	profile, depth = int(frame[0]>>5&1|frame[0]>>3&2), 8
	shift := 0
	if profile == 3 {
		shift = 1
	}
	key = frame[0]>>(2-shift)&3 == 0
	if profile >= 2 {
		// In a keyframe, ten_or_twelve_bit follows two more flags and a 24-bit sync code.
		depth = 10
		if key && len(frame) > 4 && frame[4]>>(7-shift)&1 == 1 {
			depth = 12
		}
	}
	return profile, depth, key
}

func isVP9Keyframe(frame []byte) bool {
	_, _, key := vp9Header(frame)
	return key
}

// vp9Codec names a stream by its first frame. The bitstream holds no level, so
// this names one that holds its picture at a high frame rate.
// https://www.webmproject.org/vp9/levels/
func vp9Codec(first []byte, pixels int) string {
	level := 62
	switch {
	case pixels <= 983_040:
		level = 31
	case pixels <= 2_228_224:
		level = 41
	case pixels <= 8_912_896:
		level = 52
	}
	profile, depth, _ := vp9Header(first)
	return fmt.Sprintf("vp09.%02d.%02d.%02d", profile, level, depth)
}
