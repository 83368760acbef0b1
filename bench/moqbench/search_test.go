package moqbench

import (
	"context"
	"testing"
)

func TestSearch(t *testing.T) {
	profile := load(t, "meeting")
	for _, tt := range []struct {
		name                        string
		config                      Config
		relay, generator, interrupt int // the loads beyond which each gives out
		least, most                 int
		limit                       Limit
	}{
		{"from below", Config{Subscribers: 10}, 1234, 5000, 1e6, 1175, 1234, LimitRelay},
		{"from above", Config{Subscribers: 5000}, 77, 1000, 1e6, 74, 77, LimitRelay},
		{"meetings", Config{Meetings: 1, Size: 5}, 13, 100, 1e6, 13, 13, LimitRelay},
		{"not even one", Config{Subscribers: 8}, 0, 100, 1e6, 0, 0, LimitRelay},
		{"the generator first", Config{Subscribers: 10}, 1234, 500, 1e6, 476, 500, LimitGenerator},
		{"no end", Config{Subscribers: 10}, 1e6, 1e6, 1e6, maxClients, maxClients, LimitGenerator},
		{"an interrupt", Config{Subscribers: 10}, 1234, 5000, 50, 40, 40, LimitInterrupt},
	} {
		tt.config.Profile = profile
		free := 0
		got, err := search(tt.config, func(c Config) (*Report, error) {
			if err := c.Check(); err != nil || c.Instance < free {
				t.Fatalf("%s: a run with the instance %d, of which %d are used: %v", tt.name, c.Instance, free, err)
			}
			if free = c.Instance + c.publishers(); c.load() > tt.interrupt {
				return nil, context.Canceled
			}
			lost := int64(max(c.load()-min(tt.relay, tt.generator), 0))
			return &Report{Tracks: []TrackReport{{LostObjects: lost}}, Generator: Generator{Limited: c.load() > tt.generator}}, nil
		})
		if err != nil || got.Most < tt.least || got.Most > tt.most || got.Limit != tt.limit || len(got.Trials) > 16 {
			t.Errorf("%s: %d after %d trials, limited by %q, %v", tt.name, got.Most, len(got.Trials), got.Limit, err)
		}
	}
}

func TestTheGeneratorOwnsUp(t *testing.T) {
	for g, want := range map[Generator]string{
		{CPUPercent: 150, MaxLateness: 30}: "",
		{CPUPercent: 190}:                  "it used 95% of its processor time",
		{Drops: 3}:                         "its own sockets dropped packets 3 times",
		{MaxLateness: 400}:                 "it sent an object 400 ms late",
	} {
		if g.judge(2); g.Reason != want || g.Limited != (want != "") {
			t.Errorf("got %+v, want %q", g, want)
		}
	}
}
