package media

import (
	"errors"
	"io"
	"sync/atomic"

	"github.com/plait-quic/plait/moqt/media/internal/container"
)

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
		err = f.src.explain(err)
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
