package h3

import "github.com/plait-quic/plait/packet"

// A Control reads the peer's control stream, past its type.
// https://www.rfc-editor.org/rfc/rfc9114#section-6.2.1
type Control struct {
	// Client says that the reader is one.
	Client bool

	// Settings are nil until they have come.
	Settings *Settings
	// GoingAway says that GOAWAY has come. A server's requests from Unprocessed on are not.
	GoingAway   bool
	Unprocessed uint64

	frames    Splitter
	maxPushID uint64
}

// Feed consumes p up to the end of one frame.
func (c *Control) Feed(p []byte) (int, *Error) { return c.frames.Feed(p, c) }

// Begin implements [Visitor].
func (c *Control) Begin(kind, size uint64) (Mode, *Error) {
	switch {
	case c.Settings == nil && kind != FrameSettings:
		return Skip, MissingSettings.Because("the control stream does not begin with SETTINGS")
	case c.Settings == nil && size > maxSettingsSize:
		return Skip, ExcessiveLoad.Because("SETTINGS is too large")
	case c.Settings == nil:
		return Whole, nil
	case kind != FrameGoAway && kind != FrameCancelPush && (kind != FrameMaxPushID || c.Client):
		return Skip, Misplaced(kind)
	case size > 8:
		return Skip, errNotAnID
	}
	return Whole, nil
}

var errNotAnID = FrameError.Because("a frame does not hold exactly an ID")

// Body implements [Visitor].
func (c *Control) Body(kind uint64, p []byte) (err *Error) {
	if kind == FrameSettings {
		c.Settings, err = parseSettings(p)
		return err
	}
	switch id, n := packet.ReadVarint(p); {
	case n == 0 || n < len(p):
		return errNotAnID
	case kind == FrameCancelPush: // https://www.rfc-editor.org/rfc/rfc9114#section-7.2.3
		return IDError.Because("CANCEL_PUSH without a push")
	case kind == FrameMaxPushID && id < c.maxPushID: // https://www.rfc-editor.org/rfc/rfc9114#section-7.2.7
		return IDError.Because("MAX_PUSH_ID went down")
	case kind == FrameMaxPushID:
		c.maxPushID = id
	case c.Client && id%4 != 0: // https://www.rfc-editor.org/rfc/rfc9114#section-7.2.6
		return IDError.Because("GOAWAY names no request")
	case c.GoingAway && id > c.Unprocessed: // https://www.rfc-editor.org/rfc/rfc9114#section-5.2
		return IDError.Because("GOAWAY went up")
	default:
		c.GoingAway, c.Unprocessed = true, id
	}
	return nil
}

// FeedEncoder consumes the peer's QPACK encoder stream, where all that is valid
// without a table is to set its capacity to zero.
// https://www.rfc-editor.org/rfc/rfc9204#section-4.3
func FeedEncoder(p []byte) (int, *Error) {
	for _, b := range p {
		if b != 0b001_00000 {
			return 0, EncoderStreamError.Because("there is no dynamic table")
		}
	}
	return len(p), nil
}

// A Decoder reads the peer's QPACK decoder stream, where all that is valid
// without a table is to cancel streams.
// https://www.rfc-editor.org/rfc/rfc9204#section-4.4
type Decoder struct {
	size int // of the stream ID so far, while more of it follows
}

// Feed consumes p.
func (d *Decoder) Feed(p []byte) (int, *Error) {
	for _, b := range p {
		switch {
		case d.size == 0 && b>>6 != 0b01:
			return 0, DecoderStreamError.Because("there is nothing to acknowledge")
		case d.size == maxIntegerSize:
			return 0, DecoderStreamError.Because("an integer is too long")
		case d.size == 0 && b == 0b01_111111, d.size > 0 && b >= 0x80:
			d.size++
		default:
			d.size = 0
		}
	}
	return len(p), nil
}
