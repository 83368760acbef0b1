package stream

import "sync"

// A page is pooled memory. Streams hold pages only while they hold bytes, so an
// idle one costs none.
type page struct {
	b    []byte
	pool *sync.Pool
}

// Small writes, such as headers, get small pages.
const (
	smallPage  = 256
	mediumPage = 8 << 10
	largePage  = 32 << 10
)

var smallPages, mediumPages, largePages sync.Pool

// newPage returns a page that suits size bytes, though it may hold fewer.
func newPage(size int) *page {
	pool, capacity := &largePages, largePage
	if size <= smallPage {
		pool, capacity = &smallPages, smallPage
	} else if size <= 2*mediumPage {
		pool, capacity = &mediumPages, mediumPage
	}
	if p, ok := pool.Get().(*page); ok {
		return p
	}
	return &page{b: make([]byte, capacity), pool: pool}
}

func (p *page) free() {
	if p != nil {
		p.pool.Put(p)
	}
}
