package container

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"
)

// NewDemuxer recognizes the container in r and reads its header.
// What is wrong with the stream, now or later, is reported as a *Defect.
func NewDemuxer(r io.Reader) (Demuxer, error) {
	in := newInput(r)
	format, err := in.detect()
	if err != nil {
		return nil, err
	}
	if format == CMAF {
		return newMP4Demuxer(in)
	}
	return newIVFDemuxer(in)
}

// Check steps through a whole file without reading its frames, to find a
// truncation before anything is played. It leaves r at an unspecified offset.
func Check(r io.ReadSeeker) error {
	start, err := r.Seek(0, io.SeekCurrent)
	if err != nil {
		return err
	}
	end, err := r.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	if _, err := r.Seek(start, io.SeekStart); err != nil {
		return err
	}
	in := newInput(r)
	in.file, in.size = r, end-start
	format, err := in.detect()
	if err != nil {
		return err
	}
	if format == CMAF {
		return checkMP4(in)
	}
	return checkIVF(in)
}

// An input is a stream of bytes that knows how far it has been read.
type input struct {
	r      *bufio.Reader
	offset int64
	mend   string // for a truncation from here on

	file io.ReadSeeker // if skipping may seek
	size int64         // of file
}

func newInput(r io.Reader) *input { return &input{r: bufio.NewReader(r)} }

func (in *input) detect() (Packaging, error) {
	magic, err := in.r.Peek(boxHeaderLen)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return "", err
	case len(magic) == 0:
		return "", defectf(noMend, "empty")
	case bytes.HasPrefix(magic, []byte(ivfSignature)):
		return LOC, nil
	case len(magic) == boxHeaderLen && slices.Contains([]string{"ftyp", "styp", "moov", "moof", "mdat", "free", "wide"}, string(magic[4:])):
		return CMAF, nil
	default:
		return "", defectf(encodeMP4, "unknown container, neither fragmented MP4 nor IVF")
	}
}

// atEnd reports whether the stream has ended. Other errors are left to the next read.
func (in *input) atEnd() bool {
	_, err := in.r.Peek(1)
	return errors.Is(err, io.EOF)
}

// read returns the next n bytes, which belong to the named part of the stream.
func (in *input) read(n int64, part string) ([]byte, error) {
	const firstStep = 64 << 10
	var b []byte
	for int64(len(b)) < n {
		have := len(b)
		step := int(min(n-int64(have), int64(max(have, firstStep))))
		b = slices.Grow(b, step)[:have+step]
		got, err := io.ReadFull(in.r, b[have:])
		in.offset += int64(got)
		if err != nil {
			return nil, in.explain(err, part)
		}
	}
	return b, nil
}

// readRest returns what is left of the stream, up to limit bytes.
func (in *input) readRest(limit int64) ([]byte, error) {
	b, err := io.ReadAll(io.LimitReader(in.r, limit))
	in.offset += int64(len(b))
	return b, err
}

// skip passes over n bytes.
func (in *input) skip(n int64, part string) error {
	if ahead := int64(in.r.Buffered()); in.file != nil && n > ahead {
		if n > in.size-in.offset {
			in.offset = in.size
			return in.truncated(part)
		}
		_, err := in.file.Seek(n-ahead, io.SeekCurrent)
		in.r.Reset(in.file)
		in.offset += n
		return err
	}
	got, err := io.CopyN(io.Discard, in.r, n)
	in.offset += got
	return in.explain(err, part)
}

func (in *input) explain(err error, part string) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return in.truncated(part)
	}
	return err
}

func (in *input) truncated(part string) error {
	return defectf(in.mend, "truncated at byte %d, inside %s", in.offset, part)
}
