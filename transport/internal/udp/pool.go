package udp

import (
	"runtime"
	"sync"
)

// A pool runs work in order of arrival on a bounded number of goroutines, which
// exist only while there is work. Its callers bound the queue.
type pool struct {
	mu      sync.Mutex
	queue   []func()
	spare   int // goroutines that may still start
	closed  bool
	workers sync.WaitGroup
}

// newPool leaves a processor to the loops, but has at least two goroutines so
// that one slow certificate callback does not hold up every handshake.
func newPool() *pool { return &pool{spare: max(2, runtime.GOMAXPROCS(0)-1)} }

// Offload queues work, unless the pool is closed.
func (p *pool) Offload(work func()) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return false
	}
	p.queue = append(p.queue, work)
	if p.spare > 0 {
		p.spare--
		p.workers.Go(func() {
			for work := p.next(); work != nil; work = p.next() {
				work()
			}
		})
	}
	return true
}

// next returns nil when the calling worker is to end.
func (p *pool) next() func() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.queue) == 0 {
		p.spare++
		return nil
	}
	work := p.queue[0]
	p.queue[0], p.queue = nil, p.queue[1:]
	return work
}

// drain closes the pool and waits for the work that it took.
func (p *pool) drain() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.workers.Wait()
}
