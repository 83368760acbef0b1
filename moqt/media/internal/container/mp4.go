package container

const (
	maxMovieBox    = 64 << 20
	maxFragmentBox = 16 << 20
	maxDataBox     = 256 << 20 // a fragment's; another mdat is never held
)

func newMP4Demuxer(in *input) (Demuxer, error) {
	moov, afterData, err := readMovieBox(in)
	if err != nil {
		return nil, err
	}
	m, err := parseMovie(moov)
	switch {
	case err != nil:
		return nil, defectf(noMend, "malformed MP4: in the moov box: %v", err)
	case !m.fragmented:
		in.allowSeeking()
		return newFileDemuxer(in, m)
	case afterData:
		return nil, defectf(remuxMP4, "the MP4 is fragmented, yet has frames before its moov box")
	default:
		return newFragmentDemuxer(in, m)
	}
}

// readMovieBox returns the body of the moov, and whether an mdat precedes it.
func readMovieBox(in *input) (moov []byte, afterData bool, err error) {
	for !in.atEnd() {
		h, err := readBoxHeader(in)
		if err != nil {
			return nil, false, err
		}
		switch h.typ {
		case "moov":
			moov, err = h.readBody(in, maxMovieBox)
			return moov, afterData, err
		case "mdat":
			if afterData = true; !in.allowSeeking() {
				return nil, false, errNeedsFile("index (moov) follows its frames")
			}
		case "moof":
			return nil, false, defectf(noMend, "the MP4 begins with a fragment; its initialization segment must come first")
		}
		if err := h.skipBody(in); err != nil {
			return nil, false, err
		}
	}
	if afterData {
		return nil, false, defectf(noMend, "the MP4 has no index (moov): it is truncated, or still being written")
	}
	return nil, false, in.truncated("the MP4's header")
}

func checkMP4(in *input) error {
	var hasMovie, awaitsData bool
	for !in.atEnd() {
		h, err := readBoxHeader(in)
		if err != nil {
			return err
		}
		if h.typ == "moov" {
			// A file without fragments is checked against its sample tables. What
			// follows its boxes, such as a phone's own trailer, does not matter.
			moov, err := h.readBody(in, maxMovieBox)
			if children, _ := splitBoxes(moov); err != nil || !children.has("mvex") {
				return err
			}
			hasMovie = true
			continue
		}
		if err := h.skipBody(in); err != nil {
			return err
		}
		switch h.typ {
		case "moof":
			awaitsData = true
		case "mdat":
			if awaitsData = false; hasMovie {
				in.mend = remuxMP4 // there is something to save
			}
		}
	}
	if awaitsData {
		return in.truncated("a fragment")
	}
	return nil
}
