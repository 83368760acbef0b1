package container

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// IVF is a 32-byte file header, then frames, each after its size and time.
// Numbers are little-endian.
const (
	ivfSignature      = "DKIF"
	ivfHeaderLen      = 32
	ivfFrameHeaderLen = 12

	fourccVP8 = "VP80"
	fourccVP9 = "VP90"
)

type ivfHeader struct {
	Signature     [4]byte
	Version, Len  uint16
	FourCC        [4]byte
	Width, Height uint16
	Rate, Scale   uint32 // a unit of a frame's time is Scale/Rate seconds
	Frames        uint32
	Unused        uint32
}

func parseIVFHeader(b []byte) (ivfHeader, error) {
	var h ivfHeader
	if _, err := binary.Decode(b, binary.LittleEndian, &h); err != nil || string(h.Signature[:]) != ivfSignature || h.Len < ivfHeaderLen {
		return h, defectf(noMend, "malformed IVF header")
	}
	if fourcc := string(h.FourCC[:]); fourcc != fourccVP8 && fourcc != fourccVP9 {
		return h, defectf(remuxMP4, "IVF with the codec %q, where VP8 and VP9 are supported", fourcc)
	}
	if h.Rate == 0 || h.Scale == 0 {
		return h, defectf(noMend, "IVF with a time base of %d/%d", h.Scale, h.Rate)
	}
	return h, nil
}

func (h ivfHeader) bytes() []byte {
	h.Len = ivfHeaderLen
	b, _ := binary.Append(nil, binary.LittleEndian, h) // a struct of fixed size always encodes
	return b
}

func readIVFHeader(in *input) (ivfHeader, error) {
	const part = "the IVF header"
	b, err := in.read(ivfHeaderLen, part)
	if err != nil {
		return ivfHeader{}, err
	}
	h, err := parseIVFHeader(b)
	if err != nil {
		return h, err
	}
	return h, in.skip(int64(h.Len)-ivfHeaderLen, part)
}

func readIVFFrameHeader(in *input) (size, pts int64, err error) {
	b, err := in.read(ivfFrameHeaderLen, "a frame")
	if err != nil {
		return 0, 0, err
	}
	size, pts = int64(binary.LittleEndian.Uint32(b)), int64(binary.LittleEndian.Uint64(b[4:]))
	if size > maxFrame {
		return 0, 0, defectf(noMend, "the frame at byte %d declares %d bytes, over the limit of %d MiB", in.offset, size, maxFrame>>20)
	}
	return size, pts, nil
}

func checkIVF(in *input) error {
	if _, err := readIVFHeader(in); err != nil {
		return err
	}
	for !in.atEnd() {
		size, _, err := readIVFFrameHeader(in)
		if err != nil {
			return err
		}
		if err := in.skip(size, "a frame"); err != nil {
			return err
		}
		in.mend = remuxIVF
	}
	return nil
}

type ivfDemuxer struct {
	in     *input
	header ivfHeader
	track  Track
	first  *Frame // read ahead for its profile
}

func newIVFDemuxer(in *input) (Demuxer, error) {
	h, err := readIVFHeader(in)
	if err != nil {
		return nil, err
	}
	d := &ivfDemuxer{in: in, header: h}
	first, err := d.Next()
	if errors.Is(err, io.EOF) {
		return nil, defectf(noMend, "IVF without a frame")
	} else if err != nil {
		return nil, err
	}
	d.first, in.mend = &first, remuxIVF
	d.track = Track{Packaging: LOC, Role: Video, Codec: "vp8", Timescale: h.Rate, Header: h.bytes(), Width: h.Width, Height: h.Height}
	if string(h.FourCC[:]) == fourccVP9 {
		d.track.Codec = vp9Codec(first.Data, int(h.Width)*int(h.Height))
	}
	return d, nil
}

func (d *ivfDemuxer) Tracks() []Track { return []Track{d.track} }

func (d *ivfDemuxer) Next() (Frame, error) {
	if first := d.first; first != nil {
		d.first = nil
		return *first, nil
	}
	if d.in.atEnd() {
		return Frame{}, io.EOF
	}
	size, pts, err := readIVFFrameHeader(d.in)
	if err != nil {
		return Frame{}, err
	}
	scale := int64(d.header.Scale)
	if pts*scale/scale != pts {
		return Frame{}, defectf(noMend, "the frame at byte %d has an impossible time", d.in.offset)
	}
	data, err := d.in.read(size, "a frame")
	if err != nil {
		return Frame{}, err
	}
	isKey := isVP8Keyframe
	if string(d.header.FourCC[:]) == fourccVP9 {
		isKey = isVP9Keyframe
	}
	return Frame{Key: isKey(data), Ticks: pts * scale, Data: data}, nil
}

type ivfMuxer struct {
	header ivfHeader
	frames uint32
}

func newIVFMuxer(tracks []Track) (Muxer, error) {
	t := tracks[0]
	switch {
	case len(tracks) > 1:
		return nil, fmt.Errorf("IVF holds one track, not %d", len(tracks))
	case t.Header != nil:
		h, err := parseIVFHeader(t.Header)
		return &ivfMuxer{header: h}, err
	case t.Timescale == 0:
		return nil, errors.New("the track has no timescale")
	}
	h := ivfHeader{Width: t.Width, Height: t.Height, Rate: t.Timescale, Scale: 1}
	copy(h.Signature[:], ivfSignature)
	switch {
	case t.Codec == "vp8":
		copy(h.FourCC[:], fourccVP8)
	case strings.HasPrefix(t.Codec, "vp09"):
		copy(h.FourCC[:], fourccVP9)
	default:
		return nil, fmt.Errorf("IVF cannot hold the codec %.40q", t.Codec)
	}
	return &ivfMuxer{header: h}, nil
}

func (m *ivfMuxer) Header() []byte      { return m.header.bytes() }
func (m *ivfMuxer) Unpack(*Frame) error { return nil }

func (m *ivfMuxer) Append(dst []byte, f Frame) []byte {
	m.frames++
	dst = slices.Grow(dst, ivfFrameHeaderLen+len(f.Data))
	dst = binary.LittleEndian.AppendUint32(dst, uint32(len(f.Data)))
	dst = binary.LittleEndian.AppendUint64(dst, uint64(f.Ticks/int64(m.header.Scale)))
	return append(dst, f.Data...)
}

func (m *ivfMuxer) FinalHeader() []byte {
	h := m.header
	h.Frames = m.frames
	return h.bytes()
}
