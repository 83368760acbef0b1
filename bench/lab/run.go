package lab

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"sync"
	"time"

	"github.com/plait-quic/plait/bench/lab/internal/stage"
)

// Options says what [Run] runs.
type Options struct {
	// Configs names the configs to run, by default all.
	Configs []string
	// Runs is the number of runs of each config, by default one. Run i of n draws
	// from Seed+i, and starts its flows i/n of a second late, so that keyframes
	// meet outages at every phase.
	Runs int
	Seed uint64
	// Parallel is the number of runs at a time, by default one for each processor.
	Parallel int
	// Progress, if set, is told how much of the total has been simulated. Its
	// calls do not overlap.
	Progress func(done, total time.Duration)
}

// Run runs a scenario in virtual time. The report depends on the scenario, Runs
// and Seed alone. Every name is looked up before the first run begins.
//
// Runs are parallel, so the factories of controllers and schedulers are called
// from several goroutines.
func Run(ctx context.Context, s *Scenario, options Options) (*Report, error) {
	if options.Runs < 0 || options.Parallel < 0 {
		return nil, errors.New("lab: Runs and Parallel cannot be negative")
	}
	trials, err := s.trials(options.Configs)
	if err != nil {
		return nil, err
	}
	runs := cmp.Or(options.Runs, 1)
	tick := progress(options.Progress, s.Duration*time.Duration(runs*len(trials)))
	records := make([]record, len(trials))
	for i := range records {
		records[i].outcomes = make([]stage.Outcome, runs)
	}
	err = inParallel(ctx, len(trials)*runs, cmp.Or(options.Parallel, runtime.GOMAXPROCS(0)), func(ctx context.Context, job int) error {
		trial, run := job/runs, job%runs
		plan := s.plan(options.Seed+uint64(run), trials[trial:trial+1])
		plan.Late = time.Second * time.Duration(run) / time.Duration(runs)
		plan.Watch = func(_ time.Duration, snapshots []stage.Snapshot) {
			if tick(); run == 0 {
				records[trial].samples = append(records[trial].samples, snapshots[0].Paths)
			}
		}
		outcomes, err := stage.Simulate(ctx, plan)
		if err == nil {
			records[trial].outcomes[run] = outcomes[0]
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return s.report("simulated", options.Seed, trials, records), nil
}

func (s *Scenario) plan(seed uint64, trials []stage.Trial) *stage.Plan {
	return &stage.Plan{Seed: seed, Duration: s.Duration, Warmup: s.Warmup, Clock: s.Clock, Trials: trials}
}

// progress returns a function to call for each tick of any run.
func progress(report func(done, total time.Duration), total time.Duration) func() {
	if report == nil {
		return func() {}
	}
	var mu sync.Mutex
	var done time.Duration
	return func() {
		mu.Lock()
		defer mu.Unlock()
		done = min(done+stage.Tick, total)
		report(done, total)
	}
}

// inParallel does the jobs from zero to count, and stops at the first error.
func inParallel(ctx context.Context, count, workers int, do func(ctx context.Context, job int) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	jobs := make(chan int)
	var wg sync.WaitGroup
	for range min(workers, count) {
		wg.Go(func() {
			for job := range jobs {
				if err := do(ctx, job); err != nil {
					cancel(err)
				}
			}
		})
	}
	for job := 0; job < count && ctx.Err() == nil; job++ {
		jobs <- job
	}
	close(jobs)
	wg.Wait()
	return context.Cause(ctx)
}
