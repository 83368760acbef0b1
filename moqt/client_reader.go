package moqt

import (
	"cmp"
	"context"
	"io"
)

// A Reader yields the objects of a subscription or a fetch to one goroutine.
type Reader struct {
	client *Client
	news   outcome

	// The rest belongs to the loop.
	request *request
	fetch   *Fetch // nil for a subscription
	queue   []Object
	queued  int
	err     error
}

// Subscribe waits until the publisher accepts. A reader that lets more than the
// session's MaxBacklog pile up ends with [DoneTooFarBehind].
func (c *Client) Subscribe(ctx context.Context, name FullName, options SubscribeOptions) (*Reader, error) {
	return c.newReader(ctx, func(s *Session, r *Reader, accepted func(), ended func(error)) *request {
		h := TrackHandler{OnAccept: func(TrackInfo) { accepted() }, OnObject: r.push, OnEnd: ended}
		return s.Subscribe(name, options, h).request
	})
}

// Fetch waits until the publisher accepts. The objects come as fast as they are read.
func (c *Client) Fetch(ctx context.Context, name FullName, options FetchOptions) (*Reader, error) {
	return c.newReader(ctx, func(s *Session, r *Reader, accepted func(), ended func(error)) *request {
		r.fetch = s.Fetch(name, options, FetchHandler{OnAccept: func(FetchInfo) { accepted() }, OnObject: r.push, OnEnd: ended})
		return r.fetch.request
	})
}

func (c *Client) newReader(ctx context.Context, issue func(s *Session, r *Reader, accepted func(), ended func(error)) *request) (*Reader, error) {
	r, answer := &Reader{client: c, news: newOutcome()}, newOutcome()
	err := c.request(ctx, answer, func(s *Session) *request {
		r.request = issue(s, r, func() { answer.set(nil) }, func(err error) {
			r.err = cmp.Or(err, io.EOF)
			answer.set(err)
			r.news.set(nil)
		})
		return r.request
	})
	if err != nil {
		return nil, err
	}
	return r, nil
}

func (o *Object) cost() int { return len(o.Payload) + len(o.Properties) + writeCost }

func (r *Reader) full() bool { return r.queued > r.client.session.config.MaxBacklog }

func (r *Reader) push(o Object) {
	if r.full() && r.fetch == nil {
		r.request.abort(ResetTooFarBehind, &DoneError{DoneTooFarBehind, "objects go unread"})
		return
	}
	r.queue, r.queued = append(r.queue, o), r.queued+o.cost()
	if r.fetch != nil {
		r.fetch.data.paused = r.full()
	}
	r.news.set(nil)
}

// Read returns the next object, as [TrackHandler].OnObject would get it, and
// [io.EOF] after the last.
func (r *Reader) Read(ctx context.Context) (o Object, err error) {
	for {
		var ok bool
		r.client.Do(func(*Session) {
			if o, ok = r.pop(); !ok {
				err = r.err
			}
		})
		if ok || err != nil {
			return o, err
		}
		if err := r.client.await(ctx, r.news); err != nil {
			return o, err
		}
	}
}

func (r *Reader) pop() (o Object, ok bool) {
	if len(r.queue) == 0 {
		return o, false
	}
	o, r.queue[0] = r.queue[0], Object{}
	r.queue, r.queued = r.queue[1:], r.queued-o.cost()
	if f := r.fetch; f != nil && f.data.paused && !r.full() {
		f.data.paused = false
		f.data.read()
	}
	return o, true
}

// Close cancels the request.
func (r *Reader) Close() { r.client.Do(func(*Session) { r.request.Cancel() }) }
