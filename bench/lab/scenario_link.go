package lab

import (
	"cmp"
	"errors"
	"time"

	"github.com/plait-quic/plait/congestion"
	"github.com/plait-quic/plait/internal/textfile"
	"github.com/plait-quic/plait/momq"
	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport/netsim"
)

const (
	maxPaths = 8
	// The smallest MTU carries QUIC's 1200 bytes over IPv4.
	minMTU, maxMTU   = 1228, 9000
	minRate, maxRate = 1e3, 100e9 // bits per second
	maxDelay         = time.Minute
	maxBurst         = 1e6
)

type pathTable struct {
	linkTable
	Labels     scheduler.Labels `toml:"labels"`
	Controller string           `toml:"controller"`
	Via        string           `toml:"via"`
}

// A linkTable is a bottleneck, or the link of a path.
type linkTable struct {
	linkSettings
	Name        string            `toml:"name"`
	Jitter      textfile.Duration `toml:"jitter"`
	Burst       float64           `toml:"burst"`
	Queue       textfile.Duration `toml:"queue"`
	RateTrace   string            `toml:"rate_trace"`
	UpRateTrace string            `toml:"up_rate_trace"`
	DelayTrace  string            `toml:"delay_trace"`
	Outages     []outageTable     `toml:"outage"`
	Changes     []changeTable     `toml:"change"`

	config netsim.LinkConfig
}

type changeTable struct {
	linkSettings
	At     textfile.Duration `toml:"at"`
	Rebind bool              `toml:"rebind"`
}

// linkSettings are the keys of a link that a change can set anew.
type linkSettings struct {
	textfile.Table
	Rate   textfile.Rate     `toml:"rate"`
	UpRate textfile.Rate     `toml:"up_rate"`
	RTT    textfile.Duration `toml:"rtt"`
	Loss   textfile.Percent  `toml:"loss"`
	MTU    textfile.Size     `toml:"mtu"`
}

func (s *Scenario) readLinks() error {
	f := &s.file
	if len(f.Paths) == 0 {
		return f.Errorf("path", "a scenario needs a [[path]]")
	}
	if len(f.Paths) > maxPaths {
		return f.Paths[maxPaths].Errorf("", "a connection has at most %d paths", maxPaths)
	}
	var names nameSet
	for i := range f.Bottlenecks {
		b := &f.Bottlenecks[i]
		if err := cmp.Or(names.add(b.Table, b.Name), b.read(s)); err != nil {
			return err
		}
	}
	for i := range f.Paths {
		p := &f.Paths[i]
		if err := cmp.Or(names.add(p.Table, p.Name), p.read(s)); err != nil {
			return err
		}
		if err := momq.CheckLabels(p.Labels); err != nil {
			return p.Errorf("labels", "%w", err)
		}
		if p.Has("via") {
			b, err := textfile.Choose("bottleneck", p.Via, namesOf(f.Bottlenecks, func(b linkTable) string { return b.Name })...)
			if err != nil {
				return p.Errorf("via", "%w", err)
			}
			p.Via = f.Bottlenecks[b].Name
		}
	}
	return nil
}

// read checks the table and fills in its config.
func (t *linkTable) read(s *Scenario) (err error) {
	if err := t.check(); err != nil {
		return err
	}
	c := &t.config
	*c = netsim.LinkConfig{Name: t.Name, Jitter: t.Jitter.Std(), Burst: t.Burst, Queue: t.Queue.Std()}
	t.apply(c)
	if c.RateTrace, err = readTrace(s, t.Table, "rate_trace", t.RateTrace, netsim.ParseRateTrace); err != nil {
		return err
	}
	if c.UpRateTrace, err = readTrace(s, t.Table, "up_rate_trace", t.UpRateTrace, netsim.ParseRateTrace); err != nil {
		return err
	}
	if c.DelayTrace, err = readTrace(s, t.Table, "delay_trace", t.DelayTrace, netsim.ParseDelayTrace); err != nil {
		return err
	}
	for i, o := range t.Outages {
		if i == maxTables {
			return o.Errorf("", "a link has at most %d kinds of outage", maxTables)
		}
		outage, err := o.read()
		if err != nil {
			return err
		}
		c.Outages = append(c.Outages, outage)
	}
	for _, change := range t.Changes {
		if err := change.check(); err != nil {
			return err
		}
		c.Changes = append(c.Changes, netsim.Change{At: change.At.Std(), Edit: change.apply, Rebind: change.Rebind})
	}
	return nil
}

func (t *linkTable) check() error {
	err := cmp.Or(
		exactlyOne(t.Table, "rate", "rate_trace"),
		notBoth(t.Table, "up_rate", "up_rate_trace"),
		exactlyOne(t.Table, "rtt", "delay_trace"),
		t.linkSettings.check(),
	)
	switch {
	case err != nil:
		return err
	case t.Has("rtt") && t.Jitter > t.RTT:
		return t.Errorf("jitter", "%v is wider than the rtt, %v, so some delays would be negative", t.Jitter, t.RTT)
	case t.Jitter.Std() > maxDelay:
		return t.Errorf("jitter", "must be at most a minute")
	case t.Queue.Std() > maxDelay:
		return t.Errorf("queue", "must be at most a minute")
	case t.Has("burst") && !(t.Burst >= 1 && t.Burst <= maxBurst):
		return t.Errorf("burst", "is a number of packets, from 1 to a million")
	}
	if t.Has("queue") {
		t.Queue = max(t.Queue, 1) // to netsim zero is the default, and here it is two packets
	}
	return nil
}

func (t *changeTable) check() error {
	switch {
	case !t.Has("at"):
		return t.Errorf("at", "must be given")
	case t.At.Std() > maxDuration:
		return t.Errorf("at", "is past the end of any run")
	case !t.Has("rate") && !t.Has("up_rate") && !t.Has("rtt") && !t.Has("loss") && !t.Has("mtu") && !t.Has("rebind"):
		return t.Errorf("", "changes nothing: give rate, up_rate, rtt, loss, mtu or rebind")
	}
	return t.linkSettings.check()
}

func (t *linkSettings) check() error {
	switch {
	case t.RTT.Std() > maxDelay:
		return t.Errorf("rtt", "must be at most a minute")
	case t.Has("mtu") && (t.MTU < minMTU || t.MTU > maxMTU):
		return t.Errorf("mtu", "must be between %d, the least that carries QUIC, and %d", minMTU, maxMTU)
	}
	return cmp.Or(checkRate(t.Table, "rate", t.Rate), checkRate(t.Table, "up_rate", t.UpRate))
}

func checkRate(t textfile.Table, key string, rate textfile.Rate) error {
	if t.Has(key) && (rate < minRate || rate > maxRate) {
		return t.Errorf(key, "must be between 1kbit and 100Gbit")
	}
	return nil
}

// apply sets the keys that the table gave. A rate or delay ends the trace that
// it replaces.
func (t linkSettings) apply(c *netsim.LinkConfig) {
	if t.Has("rate") {
		c.Rate, c.RateTrace = congestion.Rate(t.Rate.BytesPerSecond()), nil
	}
	if t.Has("up_rate") {
		c.UpRate, c.UpRateTrace = congestion.Rate(t.UpRate.BytesPerSecond()), nil
	}
	if t.Has("rtt") {
		c.RTT, c.DelayTrace = t.RTT.Std(), nil
	}
	if t.Has("loss") {
		c.Loss = float64(t.Loss)
	}
	if t.Has("mtu") {
		c.MTU = int(t.MTU)
	}
}

// readTrace returns nil if the table lacks the key.
func readTrace[T any](s *Scenario, t textfile.Table, key, name string, parse func(string) (*T, error)) (*T, error) {
	if !t.Has(key) {
		return nil, nil
	}
	name = s.resolve(name)
	text, err := textfile.Read(name, textfile.MaxTraceSize)
	if err != nil {
		return nil, t.Errorf(key, "%w", err)
	}
	trace, err := parse(string(text))
	if bad, ok := errors.AsType[*netsim.TraceError](err); ok {
		return nil, t.Errorf(key, "%w", &textfile.Error{File: name, Line: bad.Line, Err: errors.New(bad.Reason)})
	}
	return trace, err
}
