package lab

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/plait-quic/plait/bench/lab/internal/stage"
	"github.com/plait-quic/plait/moqt/media"
)

// EmulateOptions says what [Emulate] runs.
type EmulateOptions struct {
	// Configs names the configs to run, by default all.
	Configs []string
	Seed    uint64
	// Media, if set, is played in place of the scenario's svc flows. Each of its
	// tracks is reported as a flow, and the run ends with it.
	Media *media.Source
	// Watch, if set, is called twenty times a second with the state of each config.
	Watch func(elapsed time.Duration, configs []Status)
}

// A Status is the state of one config in mid-run, its warm-up included.
type Status struct {
	Config string
	// Delivered counts frames and messages. Latency is the highest among those
	// delivered since the last status, or zero.
	Delivered int
	Latency   time.Duration
	Paths     []PathStatus
}

// A PathStatus is the state of one path in mid-run.
type PathStatus struct {
	Name    string
	Metered bool
	// Bytes have been sent to the client.
	Bytes int64
	// RTT is the sender's estimate, or zero while the path is not open.
	RTT time.Duration
	// Outage reports that the link has been out since the last status.
	Outage bool
}

// Emulate runs a scenario once in real time, on loopback sockets through emulated
// links. The configs run side by side: each has a client and links of its own,
// with the same outages, and they share the publisher and the relay.
//
// If ctx ends, the flows stop and the report covers the time until then.
func Emulate(ctx context.Context, s *Scenario, options EmulateOptions) (*Report, error) {
	trials, err := s.trials(options.Configs)
	if err != nil {
		return nil, err
	}
	if options.Media != nil && !slices.ContainsFunc(s.file.Flows, flowTable.isVideo) {
		return nil, errors.New(`lab: media takes the place of a flow of kind "svc", and the scenario has none`)
	}
	records := make([]record, len(trials))
	plan := s.plan(options.Seed, trials)
	plan.Media = options.Media
	plan.Watch = func(elapsed time.Duration, snapshots []stage.Snapshot) {
		statuses := make([]Status, len(trials))
		for i, snapshot := range snapshots {
			records[i].samples = append(records[i].samples, snapshot.Paths)
			statuses[i] = status(&trials[i], snapshot)
		}
		if options.Watch != nil {
			options.Watch(elapsed, statuses)
		}
	}
	outcomes, err := stage.Emulate(ctx, plan)
	if err != nil {
		return nil, err
	}
	for i := range records {
		records[i].outcomes = outcomes[i : i+1]
	}
	report := s.report("emulated", options.Seed, trials, records)
	report.Duration = round(outcomes[0].End.Seconds(), 3)
	return report, nil
}

func status(trial *stage.Trial, snapshot stage.Snapshot) Status {
	s := Status{Config: trial.Name, Delivered: snapshot.Usable, Latency: snapshot.Worst}
	for i, p := range snapshot.Paths {
		path := &trial.Paths[i]
		s.Paths = append(s.Paths, PathStatus{Name: path.Link.Name, Metered: path.Labels.Has(metered), Bytes: p.Bytes, RTT: p.RTT, Outage: p.Outage})
	}
	return s
}
