package moqbench

import (
	"context"
	"errors"
)

// A Limit is what kept a search from going higher.
type Limit string

// With any limit but the relay, a search's result is only a lower bound.
const (
	LimitRelay     Limit = "relay"
	LimitGenerator Limit = "load generator"
	LimitInterrupt Limit = "interrupted"
)

// A SearchReport is what a search found.
type SearchReport struct {
	// Most is the largest number of subscribers or meetings that lost nothing.
	Most   int       `json:"most"`
	Limit  Limit     `json:"limit"`
	Trials []*Report `json:"trials"`
}

// Search finds, to within 5%, the most subscribers or meetings that lose
// nothing. It doubles the config's number until a run loses, and then bisects.
// Each run's report goes to tried, if that is not nil. An error comes with what
// was found before it.
func Search(ctx context.Context, config Config, tried func(*Report)) (*SearchReport, error) {
	if err := config.Check(); err != nil {
		return nil, err
	}
	return search(config, func(config Config) (*Report, error) {
		report, err := Run(ctx, config)
		if err == nil && tried != nil {
			tried(report)
		}
		return report, err
	})
}

func search(config Config, run func(Config) (*Report, error)) (*SearchReport, error) {
	result := &SearchReport{Limit: LimitGenerator, Trials: []*Report{}}
	load := &config.Subscribers
	if config.Meetings > 0 {
		load = &config.Meetings
	}
	var tooMany int
	for {
		report, err := run(config)
		if errors.Is(err, context.Canceled) || err == nil && report.Interrupted {
			result.Limit = LimitInterrupt
			return result, nil
		} else if err != nil {
			result.Limit = LimitRelay
			return result, err
		}
		result.Trials = append(result.Trials, report)
		switch {
		case report.Lossless():
			result.Most = *load
		case report.Generator.Limited:
			tooMany, result.Limit = *load, LimitGenerator
		default:
			tooMany, result.Limit = *load, LimitRelay
		}
		// New names keep what a relay has cached of one run out of the next.
		config.Instance += config.publishers()
		switch {
		case tooMany == 0 && *load < config.maxLoad():
			*load = min(2**load, config.maxLoad())
		case tooMany-result.Most > max(result.Most/20, 1):
			*load = (result.Most + tooMany) / 2
		default:
			return result, nil
		}
	}
}
