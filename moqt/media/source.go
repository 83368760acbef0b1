package media

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/plait-quic/plait/moqt/media/internal/container"
)

// A Source is an MP4 or IVF stream whose header has been read.
// It serves one Publisher.
type Source struct {
	name     string
	demuxer  container.Demuxer
	omitted  []string
	live     bool
	inMemory bool
}

// Open reads the header of a recording, which a Publisher plays in real time.
// If r can seek, the whole of it is checked for truncation first. If not, an MP4
// must have its moov box before its frames. The name is for errors, and "-" stands
// for standard input. Open blocks, so it is called off the loop.
func Open(name string, r io.Reader) (*Source, error) {
	src := &Source{name: name}
	if err := container.Check(r); err != nil {
		return nil, src.explain(err)
	}
	return src.open(r)
}

// OpenLive is like Open for a stream that is being encoded: a Publisher sends
// each frame as soon as it is read. An MP4 without fragments is still a recording.
func OpenLive(name string, r io.Reader) (*Source, error) {
	return (&Source{name: name, live: true}).open(r)
}

// Load is like Open for a recording in memory. Playing it takes no goroutine,
// so it repeats exactly in virtual time.
func Load(name string, data []byte) (*Source, error) {
	src, err := Open(name, bytes.NewReader(data))
	if err == nil {
		src.inMemory = true
	}
	return src, err
}

func (s *Source) open(r io.Reader) (_ *Source, err error) {
	if s.demuxer, err = container.NewDemuxer(r); err != nil {
		return nil, s.explain(err)
	}
	if recording, ok := s.demuxer.(container.Recording); ok {
		s.live, s.omitted = false, recording.Omitted()
	}
	return s, nil
}

// An InputError says what is wrong with a source's bytes.
type InputError struct {
	Name  string
	Cause string
	Mend  string // the ffmpeg command that makes good input of it, if there is one
}

func (e *InputError) Error() string {
	if e.Mend == "" {
		return e.Name + ": " + e.Cause
	}
	return e.Name + ": " + e.Cause + "; mend it with: " + e.Mend
}

// explain names the source in an error of its demuxer.
func (s *Source) explain(err error) error {
	name := s.name
	if name == "-" {
		name = "standard input"
	}
	defect, ok := errors.AsType[*container.Defect](err)
	if !ok {
		return fmt.Errorf("reading %s: %w", name, err)
	}
	e := &InputError{Name: name, Cause: defect.Cause}
	if s.name == "-" && defect.Mend.Pipe != "" {
		e.Mend = "ffmpeg -re -i INPUT " + defect.Mend.Pipe
	} else if s.name != "-" && defect.Mend.File != "" {
		e.Mend = "ffmpeg -i " + shellWord(s.name) + " " + defect.Mend.File
	}
	return e
}

var plainWord = regexp.MustCompile(`^[\w./+-]+$`)

// shellWord quotes a file name so that it can be pasted into a shell.
func shellWord(s string) string {
	if plainWord.MatchString(s) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}
