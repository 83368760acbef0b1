package stage

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/netsim"
)

const (
	// Tick is the time between snapshots.
	Tick = 50 * time.Millisecond
	// maxDrain is how long a run waits for what is on its way when the flows stop.
	maxDrain = 5 * time.Second
)

// Simulate carries out the plan in virtual time, and returns each trial's
// outcome. If ctx ends, the flows stop there.
func Simulate(ctx context.Context, plan *Plan) ([]Outcome, error) {
	return perform(ctx, plan, newSimulation(plan))
}

// Emulate is [Simulate] in real time, on loopback sockets.
func Emulate(ctx context.Context, plan *Plan) ([]Outcome, error) {
	return perform(ctx, plan, newEmulation(plan))
}

// A run is a Plan under way.
type run struct {
	*Plan
	bed      testbed
	timeline timeline
	trials   []*trial
	// rivals serves them all, so that its port tells their packets apart.
	rivals *server
	// atEnd is called when the flows stop.
	atEnd func()
}

func perform(ctx context.Context, plan *Plan, bed testbed) ([]Outcome, error) {
	outcomes, err := performOn(ctx, plan, bed)
	// Deferred, this would wait for the loop that a panic left locked, and hide the panic.
	return outcomes, cmp.Or(err, bed.close())
}

func performOn(ctx context.Context, plan *Plan, bed testbed) (outcomes []Outcome, err error) {
	r := &run{Plan: plan, bed: bed, atEnd: func() {}}
	r.timeline.start, r.timeline.late, r.timeline.warmup = bed.start(), plan.Late, plan.Warmup
	r.timeline.stop.Store(int64(plan.Duration))
	if len(plan.Trials[0].Rivals) > 0 {
		if r.rivals, err = bed.newServer(); err != nil {
			return nil, err
		}
	}
	for i := range plan.Trials {
		r.trials = append(r.trials, r.newTrial(&plan.Trials[i]))
	}
	for _, setUp := range []func() error{r.setUpVideo, r.setUpData, r.setUpRivals} {
		if err := setUp(); err != nil {
			return nil, err
		}
	}
	r.play(ctx)
	for _, t := range r.trials {
		outcomes = append(outcomes, t.outcome())
	}
	return outcomes, nil
}

func (r *run) play(ctx context.Context) {
	now := time.Duration(0)
	for r.bed.advance(0); now < r.timeline.end(); {
		if ctx.Err() != nil {
			r.timeline.endBy(r.bed.elapsed())
		}
		now += Tick
		r.bed.advance(now)
		// Snapshots are taken watched or not, since a look at a loop also runs it.
		snapshots := make([]Snapshot, len(r.trials))
		for i, t := range r.trials {
			snapshots[i] = t.snapshot(now)
		}
		if r.Watch != nil {
			r.Watch(now, snapshots)
		}
	}
	r.atEnd()
	busy := func(t *trial) bool { return !t.drained() }
	for limit := r.timeline.end() + maxDrain; now < limit && slices.ContainsFunc(r.trials, busy); {
		now = min(now+Tick, limit)
		r.bed.advance(now)
	}
}

// clockShift is how far the testbed's clock is ahead of the plan's. Only the
// wall clock is.
func (r *run) clockShift() time.Duration {
	start := r.timeline.start
	return start.Sub(start.Truncate(time.Minute)) - r.Clock
}

// since returns the time on a loop, counted from the start.
func (tl *timeline) since(loop *transport.Loop) time.Duration { return loop.Now().Sub(tl.start) }

// every calls f on the loop with each time, an interval apart, from the flows'
// beginning to their end. A late timer catches up. It is called on the loop.
func (tl *timeline) every(loop *transport.Loop, interval time.Duration, f func(due time.Duration)) {
	due := tl.late
	var timer *transport.Timer
	timer = loop.NewTimer(func() {
		for now := tl.since(loop); due <= now && due < tl.end(); due += interval {
			f(due)
		}
		if due < tl.end() {
			timer.Reset(tl.start.Add(due))
		}
	})
	timer.Reset(tl.start.Add(due))
}

// addClient connects a new client of the trial to s over the given paths, which
// are indexes of the trial's.
func (r *run) addClient(s *server, t *trial, indexes []int) (*client, error) {
	var links []*netsim.Link
	for _, i := range indexes {
		links = append(links, t.links[i].Link)
	}
	endpoint, routes, err := r.bed.newClient(s, links)
	if err != nil {
		return nil, err
	}
	c := &client{trial: t, endpoint: endpoint, scheduler: t.Scheduler}
	for k, i := range indexes {
		routes[k].config.Labels = t.Paths[i].Labels
		c.paths = append(c.paths, routes[k].config)
		s.paths = append(s.paths, &serverPath{route: routes[k], client: c, index: i, controller: t.Paths[i].Controller})
	}
	return c, nil
}

// newService returns a server, and for each trial a client on the paths that it uses.
func (r *run) newService() (*server, []*client, error) {
	s, err := r.bed.newServer()
	if err != nil {
		return nil, nil, err
	}
	var clients []*client
	for _, t := range r.trials {
		var used []int
		for i, p := range t.Paths {
			if p.Used {
				used = append(used, i)
			}
		}
		c, err := r.addClient(s, t, used)
		if err != nil {
			return nil, nil, err
		}
		clients = append(clients, c)
	}
	return s, clients, nil
}
