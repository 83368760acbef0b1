//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

const (
	// patience is how long a run may take beyond the sending of its records.
	patience = time.Minute
	// leastShare of the bytes on a link shows that a stack really uses it.
	leastShare = 0.05
)

// A sample is the outcome of one run, in which every record arrived intact.
type sample struct {
	delays
	// The processor time of each process, over the time for which records were offered.
	senderLoad, receiverLoad, linkLoad float64
	// stalled is the share of that time in which the links stood still.
	stalled float64
	// firstShare is that of the sender's bytes which took the first link.
	firstShare float64
}

func run(ctx context.Context, n network, j job) (s sample, err error) {
	offeredFor := j.Warmup + j.Duration
	ctx, cancel := context.WithTimeout(ctx, offeredFor+patience)
	defer cancel()
	var from, to host
	defer from.close()
	defer to.close()

	j.Role = receiver
	if err := to.start(ctx, len(n.links), j); err != nil {
		return s, err
	}
	listening, err := to.await()
	if err != nil {
		return s, err
	}
	j.Role, j.Fingerprint = sender, listening.Fingerprint
	if err := from.start(ctx, len(n.links), j); err != nil {
		return s, err
	}

	var out, back []*lane
	for i, l := range n.links {
		out = append(out, &lane{link: l, from: from.devices[i], to: to.devices[i]})
		back = append(back, &lane{link: l, from: to.devices[i], to: from.devices[i]})
	}
	var (
		running           sync.WaitGroup
		sent, received    report
		stalled           time.Duration
		linkErr, writeErr error
	)
	before := cpuTime()
	// Whichever fails first ends the others.
	running.Go(func() { stalled, linkErr = emulate(ctx, append(back, out...)); cancel() })
	running.Go(func() { sent, writeErr = from.await(); cancel() })
	if received, err = to.await(); err != nil {
		cancel()
	}
	running.Wait()
	if err := errors.Join(linkErr, writeErr, err); err != nil {
		return s, err
	}

	share := func(d time.Duration) float64 { return d.Seconds() / offeredFor.Seconds() }
	s = sample{
		delays: received.Delays, stalled: share(stalled),
		senderLoad: share(sent.CPU), receiverLoad: share(received.CPU), linkLoad: share(cpuTime() - before),
		firstShare: float64(out[0].carried) / float64(out[0].carried+out[1].carried),
	}
	if min(s.firstShare, 1-s.firstShare) < leastShare {
		return s, fmt.Errorf("one link was left idle: they carried %d and %d bytes", out[0].carried, out[1].carried)
	}
	return s, nil
}
