package perf

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

// A transcript plays the peer's bytes, and records up to a megabyte of ours.
type transcript struct {
	io.Reader
	written []byte
	ended   bool
}

var errFull = errors.New("enough")

func (s *transcript) Write(p []byte) (int, error) {
	if len(s.written)+len(p) > 1<<20 {
		return 0, errFull
	}
	s.written = append(s.written, p...)
	return len(p), nil
}

func (s *transcript) CloseWrite() error { s.ended = true; return nil }

func TestRequestOnTheWire(t *testing.T) {
	s := &transcript{Reader: bytes.NewReader(make([]byte, 0x010203))}
	if err := Request(s, 0x010203, 2); err != nil || !s.ended || string(s.written) != "\x00\x00\x00\x00\x00\x01\x02\x03\x00\x00" {
		t.Errorf("wrote %x, ended %v, error %v", s.written, s.ended, err)
	}
}

func TestRequestChecksTheAnswer(t *testing.T) {
	for want, answer := range map[string]io.Reader{
		"sent 3 of 4 bytes":          strings.NewReader("abc"),
		"more than 4 bytes":          strings.NewReader("abcde"),
		"after 2 of 4 bytes: enough": io.MultiReader(strings.NewReader("ab"), iotest.ErrReader(errFull)),
	} {
		if err := Request(&transcript{Reader: answer}, 4, 0); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got error %v, want %q", err, want)
		}
	}
	if s := new(transcript); Request(s, -1, 0) == nil || len(s.written) > 0 {
		t.Error("a negative size was sent")
	}
}

func FuzzRespond(f *testing.F) {
	for _, size := range []uint64{0, 1, 300_000, 1 << 40, 1 << 63} {
		f.Add(append(binary.BigEndian.AppendUint64(nil, size), "upload"...))
	}
	f.Add([]byte("short"))
	f.Fuzz(func(t *testing.T, request []byte) {
		upload := bytes.NewReader(request)
		s := &transcript{Reader: iotest.OneByteReader(upload)}
		err := Respond(s)
		if len(request) < 8 || binary.BigEndian.Uint64(request) > 1<<20 {
			if err == nil || s.ended {
				t.Errorf("ended %v, error %v", s.ended, err)
			}
		} else if err != nil || !s.ended || upload.Len() > 0 || uint64(len(s.written)) != binary.BigEndian.Uint64(request) {
			t.Errorf("wrote %d bytes, ended %v, error %v", len(s.written), s.ended, err)
		}
	})
}
