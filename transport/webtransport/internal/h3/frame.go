package h3

// The types of frames. FrameSession is no frame: it gives a bidirectional stream
// to a session.
// https://www.rfc-editor.org/rfc/rfc9114#section-7.2
const (
	FrameData        = 0x00
	FrameHeaders     = 0x01
	FrameCancelPush  = 0x03
	FrameSettings    = 0x04
	FramePushPromise = 0x05
	FrameGoAway      = 0x07
	FrameMaxPushID   = 0x0d
	FrameSession     = 0x41
)

// The types of unidirectional streams.
// https://www.rfc-editor.org/rfc/rfc9114#section-6.2
const (
	StreamControl = 0x00
	StreamPush    = 0x01
	StreamEncoder = 0x02
	StreamDecoder = 0x03
	StreamSession = 0x54
)

// Misplaced returns the error for a frame that a stream has no use for, which is
// none if the type is unknown.
func Misplaced(kind uint64) *Error {
	switch {
	case kind == FrameSession:
		// https://datatracker.ietf.org/doc/html/draft-ietf-webtrans-http3#name-bidirectional-streams
		return FrameError.Because("WT_STREAM where no request stream begins")
	case kind <= 0x09 || kind == FrameMaxPushID:
		// The gaps between the known types are HTTP/2's.
		// https://www.rfc-editor.org/rfc/rfc9114#section-7.2.8
		return FrameUnexpected.Because("a frame is out of place")
	}
	return nil
}
