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
// truncation before anything is played. It reads nothing if r cannot seek, and
// otherwise leaves a good file where it was.
func Check(r io.Reader) error {
	in := newInput(r)
	if !in.allowSeeking() {
		return nil // a pipe, or nothing: its end is judged when it comes
	}
	format, err := in.detect()
	if err != nil {
		return err
	}
	check := checkIVF
	if format == CMAF {
		check = checkMP4
	}
	if err := check(in); err != nil {
		return err
	}
	_, err = in.file.Seek(in.base, io.SeekStart)
	return err
}

// An input is a stream of bytes that knows how far it has been read.
type input struct {
	source io.Reader
	r      *bufio.Reader
	offset int64
	mend   Mend // for a truncation from here on

	file       io.ReadSeeker // the source, once seeking is allowed
	base, size int64         // of the stream in file
}

func newInput(r io.Reader) *input { return &input{source: r, r: bufio.NewReader(r)} }

// allowSeeking reports whether the source is a file. If so it must not grow any more.
func (in *input) allowSeeking() bool {
	file, ok := in.source.(io.ReadSeeker)
	if !ok || in.file != nil {
		return ok
	}
	at, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return false
	}
	end, err := file.Seek(0, io.SeekEnd)
	_, errBack := file.Seek(at, io.SeekStart)
	base := at - in.offset - int64(in.r.Buffered())
	if err != nil || errBack != nil || base < 0 || end <= base { // some devices seek, and go nowhere
		return false
	}
	in.file, in.base, in.size = file, base, end-base
	return true
}

func (in *input) detect() (Packaging, error) {
	magic, err := in.r.Peek(boxHeaderLen)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return "", err
	case len(magic) == 0:
		return "", errEmpty(in)
	case bytes.HasPrefix(magic, []byte(ivfSignature)):
		return LOC, nil
	case len(magic) == boxHeaderLen && slices.Contains([]string{"ftyp", "styp", "moov", "moof", "mdat", "free", "skip", "wide"}, string(magic[4:])):
		return CMAF, nil
	default:
		return "", defectf(encodeMP4, "unknown container, neither MP4 nor IVF")
	}
}

func errEmpty(in *input) error {
	if file, ok := in.source.(io.Seeker); ok {
		if _, err := file.Seek(0, io.SeekCurrent); err == nil {
			return defectf(noMend, "empty")
		}
	}
	return defectf(Mend{Pipe: encodeMP4.Pipe}, "empty (without -movflags, ffmpeg writes no MP4 to a pipe)")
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
		return in.jump(in.offset + n)
	}
	got, err := io.CopyN(io.Discard, in.r, n)
	in.offset += got
	return in.explain(err, part)
}

// seek goes to an offset, which in a pipe must not have been passed.
func (in *input) seek(offset int64, part string) error {
	if offset < in.offset {
		return in.jump(offset)
	}
	return in.skip(offset-in.offset, part)
}

func (in *input) jump(offset int64) error {
	_, err := in.file.Seek(in.base+offset, io.SeekStart)
	in.r.Reset(in.file)
	in.offset = offset
	return err
}

// drain reads a pipe to its end, so that its writer does not fail.
func (in *input) drain() (err error) {
	if in.file == nil {
		_, err = io.Copy(io.Discard, in.r)
	}
	return err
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
