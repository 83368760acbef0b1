package moqt

import (
	"cmp"
	"context"
	"slices"
)

// A Writer publishes a track for one goroutine.
type Writer struct {
	client *Client
	news   outcome

	// The rest belongs to the loop.
	track     *Track
	subgroups []*SubgroupWriter // of the latest group
}

// NewWriter returns the writer of a track, which the peer may subscribe to and
// fetch from then on. The funcs of config run on the loop.
func (c *Client) NewWriter(name FullName, config TrackConfig) *Writer {
	w := &Writer{client: c, news: newOutcome()}
	onSubscribers := config.OnSubscribers
	config.OnSubscribers = func(n int) {
		w.news.set(nil)
		call(onSubscribers, n)
	}
	c.Do(func(s *Session) {
		w.track = NewTrack(s.loop, name, config)
		w.track.onProgress = func() { w.news.set(nil) }
		c.tracks[name.Key()] = w.track
	})
	return w
}

// WaitForSubscriber returns once the track has one, who gets all that is written next.
func (w *Writer) WaitForSubscriber(ctx context.Context) error {
	return w.await(ctx, func(*Session) bool { return len(w.track.publications) > 0 })
}

// await calls try on the loop, after each change to the track, until it returns true.
func (w *Writer) await(ctx context.Context, try func(*Session) bool) error {
	for {
		var ok bool
		if w.client.Do(func(s *Session) { ok = try(s) }); ok {
			return nil
		}
		if err := w.client.await(ctx, w.news); err != nil {
			return err
		}
	}
}

// Write publishes an object in its Group and Subgroup, or as a datagram, and
// keeps its payload. The first object of a group ends the subgroups before it.
// Write waits while the peer is half its MaxBacklog behind.
func (w *Writer) Write(ctx context.Context, o Object) error {
	var err error
	waitErr := w.await(ctx, func(s *Session) bool {
		if s.closing || w.track.Backlog() > s.config.MaxBacklog/2 {
			return false
		}
		err = w.write(o)
		return true
	})
	return cmp.Or(waitErr, err)
}

func (w *Writer) write(o Object) error {
	if o.Datagram {
		return w.track.WriteDatagram(o)
	}
	if len(w.subgroups) > 0 && w.subgroups[0].subgroup.Group != o.Group {
		for _, s := range w.subgroups {
			s.Close()
		}
		w.subgroups = nil
	}
	i := slices.IndexFunc(w.subgroups, func(s *SubgroupWriter) bool { return s.subgroup.ID == o.Subgroup })
	if i < 0 {
		i = len(w.subgroups)
		w.subgroups = append(w.subgroups, w.track.OpenSubgroup(Subgroup{Group: o.Group, ID: o.Subgroup, Priority: o.Priority}))
	}
	return w.subgroups[i].Write(o)
}

// Close ends the track, and waits until the end is delivered.
func (w *Writer) Close(ctx context.Context) error {
	delivered := newOutcome()
	w.client.Do(func(*Session) { w.track.End(DoneTrackEnded, "", delivered.set) })
	return w.client.await(ctx, delivered)
}
