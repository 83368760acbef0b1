package media

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"sync/atomic"

	"github.com/plait-quic/plait/moqt/media/internal/container"
)

// A Source is a fragmented MP4 or IVF stream whose header has been read.
// It serves one Publisher.
type Source struct {
	name     string
	demuxer  container.Demuxer
	live     bool
	inMemory bool
}

// Open reads the header of a recording, which a Publisher plays in real time.
// If r can seek, the whole of it is checked for truncation first. The name is
// for errors. Open blocks, so it is called off the loop.
func Open(name string, r io.Reader) (*Source, error) {
	if file, ok := r.(io.ReadSeeker); ok {
		if err := check(file); err != nil {
			return nil, inputError(name, err)
		}
	}
	return newSource(&Source{name: name}, r)
}

// OpenLive is like Open for a stream that is being encoded: a Publisher sends
// each frame as soon as it is read.
func OpenLive(name string, r io.Reader) (*Source, error) {
	return newSource(&Source{name: name, live: true}, r)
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

func check(file io.ReadSeeker) error {
	start, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return nil // a named pipe: its end is judged when it comes
	}
	if err := container.Check(file); err != nil {
		return err
	}
	_, err = file.Seek(start, io.SeekStart)
	return err
}

func newSource(src *Source, r io.Reader) (*Source, error) {
	var err error
	if src.demuxer, err = container.NewDemuxer(r); err != nil {
		return nil, inputError(src.name, err)
	}
	return src, nil
}

// An InputError says what is wrong with a source's bytes.
type InputError struct {
	Name  string
	Cause string
	Mend  string // the ffmpeg command that makes a good file of it, if there is one
}

func (e *InputError) Error() string {
	if e.Mend == "" {
		return e.Name + ": " + e.Cause
	}
	return e.Name + ": " + e.Cause + "; mend it with: " + e.Mend
}

func inputError(name string, err error) error {
	shown, argument := name, shellWord(name)
	if name == "-" {
		shown, argument = "standard input", "INPUT"
	}
	defect, ok := errors.AsType[*container.Defect](err)
	if !ok {
		return fmt.Errorf("reading %s: %w", shown, err)
	}
	e := &InputError{Name: shown, Cause: defect.Cause}
	if defect.Mend != "" {
		e.Mend = "ffmpeg -i " + argument + " " + defect.Mend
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

// A feed hands a source's frames to a loop without blocking it.
type feed struct {
	src    *Source
	reads  chan read // nil for a source in memory
	hungry atomic.Bool
	quit   chan struct{}
}

// A read is a frame, or why there are no more.
type read struct {
	frame container.Frame
	err   error
}

// newFeed starts reading. After poll has found nothing, wake is called from another goroutine.
func newFeed(src *Source, wake func()) *feed {
	f := &feed{src: src, quit: make(chan struct{})}
	if !src.inMemory {
		f.reads = make(chan read, 4)
		go f.run(wake)
	}
	return f
}

func (f *feed) run(wake func()) {
	for r := (read{}); r.err == nil; {
		r = f.read()
		select {
		case f.reads <- r:
		case <-f.quit:
			return
		}
		if f.hungry.Swap(false) {
			wake()
		}
	}
}

func (f *feed) read() read {
	frame, err := f.src.demuxer.Next()
	if err != nil && !errors.Is(err, io.EOF) {
		err = inputError(f.src.name, err)
	}
	return read{frame, err}
}

func (f *feed) poll() (read, bool) {
	if f.reads == nil {
		return f.read(), true
	}
	f.hungry.Store(true) // before looking, so that a frame that comes just after is not missed
	select {
	case r := <-f.reads:
		f.hungry.Store(false)
		return r, true
	default:
		return read{}, false
	}
}

// stop ends the goroutine, once a Read in progress returns.
func (f *feed) stop() { close(f.quit) }
