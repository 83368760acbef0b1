package lab

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/plait-quic/plait/bench/lab/internal/stage"
	"github.com/plait-quic/plait/congestion"
	"github.com/plait-quic/plait/internal/textfile"
	"github.com/plait-quic/plait/momq"
	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport/channel"

	// The built-in controllers register themselves.
	_ "github.com/plait-quic/plait/congestion/bbr"
	_ "github.com/plait-quic/plait/congestion/copa"
	_ "github.com/plait-quic/plait/congestion/cubic"
	_ "github.com/plait-quic/plait/congestion/leocc"
	_ "github.com/plait-quic/plait/congestion/newreno"
)

const (
	defaultController = "cubic"
	defaultScheduler  = "directive"
)

// trials looks up all that the named configs refer to. No names mean all configs.
func (s *Scenario) trials(names []string) (trials []stage.Trial, err error) {
	// A config that a program added has no file to blame.
	defer func() {
		if bad, ok := errors.AsType[*textfile.Error](err); ok && bad.File == "" {
			bad.File = s.Name
		}
	}()
	if len(s.file.Paths) == 0 || len(s.Configs) == 0 {
		return nil, errors.New("lab: a scenario comes from Load or Parse, and needs a config")
	}
	if err := cmp.Or(s.checkTimes(), s.checkConfigs()); err != nil {
		return nil, err
	}
	all := namesOf(s.Configs, func(c Config) string { return c.Name })
	if len(names) == 0 {
		names = all
	}
	for _, name := range names {
		i, err := textfile.Choose("config", name, all...)
		if err != nil {
			return nil, &textfile.Error{Err: err}
		}
		if slices.ContainsFunc(trials, func(t stage.Trial) bool { return t.Name == all[i] }) {
			continue
		}
		trial, err := s.trial(s.Configs[i])
		if err != nil {
			return nil, err
		}
		trials = append(trials, trial)
	}
	return trials, nil
}

func (s *Scenario) trial(c Config) (t stage.Trial, err error) {
	t.Name = c.Name
	if t.Scheduler, err = lookup("scheduler", cmp.Or(c.Scheduler, defaultScheduler), scheduler.Names(), scheduler.Lookup); err != nil {
		return t, c.source.Errorf("scheduler", "%w", err)
	}
	if t.Rules, err = s.rules(c.Rules); err != nil {
		return t, c.source.Errorf("rules", "%w", err)
	}
	if t.Paths, err = s.paths(c); err != nil {
		return t, err
	}
	for _, b := range s.file.Bottlenecks {
		t.Bottlenecks = append(t.Bottlenecks, b.config)
	}
	for _, table := range s.file.Flows {
		flow, err := table.under(c)
		if err := cmp.Or(err, table.checkCount(s.Duration)); err != nil {
			return t, err
		}
		t.Flows = append(t.Flows, flow)
	}
	for _, r := range s.file.Rivals {
		controller, err := lookupController(r.Table, r.Controller)
		if err != nil {
			return t, err
		}
		t.Rivals = append(t.Rivals, stage.Rival{Name: r.Name, Path: r.path, Controller: controller})
	}
	return t, nil
}

func (s *Scenario) paths(c Config) (paths []stage.Path, err error) {
	used, err := s.usedPaths(c)
	if err != nil {
		return nil, err
	}
	for i, p := range s.file.Paths {
		controller, err := lookupController(p.Table, p.Controller)
		if err == nil && c.Controller != "" {
			controller, err = lookupController(c.source, c.Controller)
		}
		if err != nil {
			return nil, err
		}
		paths = append(paths, stage.Path{Link: p.config, Via: p.Via, Labels: p.Labels, Controller: controller, Used: used[i]})
	}
	return paths, nil
}

func lookupController(t textfile.Table, name string) (congestion.Factory, error) {
	factory, err := lookup("controller", cmp.Or(name, defaultController), congestion.Names(), congestion.Lookup)
	if err != nil {
		return nil, t.Errorf("controller", "%w", err)
	}
	return factory, nil
}

// lookup is a registry's, with a suggestion for a name that it lacks.
func lookup[T any](what, name string, names []string, get func(string) (T, error)) (found T, err error) {
	i, err := textfile.Choose(what, name, names...)
	if err != nil {
		return found, err
	}
	return get(names[i])
}

func (s *Scenario) rules(name string) ([]momq.Rule, error) {
	if name == "" {
		return nil, nil
	}
	if rules, ok := momq.BuiltinRules(name); ok {
		return rules, nil
	}
	if file := s.resolve(name); namesFile(name, file) {
		return momq.LoadRules(file)
	}
	_, err := textfile.Choose("rule set", name, momq.RuleSets()...)
	return nil, err
}

// under returns the flow as a config has it.
func (t *flowTable) under(c Config) (stage.Flow, error) {
	flow := t.flow
	if c.IgnoreClasses {
		flow.Class = 0
	}
	if flow.Kind != stage.Messages {
		return flow, nil
	}
	source, name := t.Table, cmp.Or(t.Delivery, "reliable")
	if c.Delivery != "" {
		source, name = c.source, c.Delivery
	}
	i, err := textfile.Choose("delivery", name, deliveries...)
	switch {
	case err != nil:
	case channel.Delivery(i) == channel.Datagram:
		if flow.Size < stage.MinDatagram || flow.Size > stage.MaxDatagram {
			err = fmt.Errorf("a datagram holds %d to %d bytes, and the messages of flow %q have %d", stage.MinDatagram, stage.MaxDatagram, flow.Name, flow.Size)
		}
	case channel.Delivery(i) != channel.Reliable:
		if flow.Size < stage.MinDatagram || flow.Size > channel.MaxMessageSize {
			err = fmt.Errorf("%s carries %d bytes to 1MiB, and the messages of flow %q have %d", deliveries[i], stage.MinDatagram, flow.Name, flow.Size)
		}
	}
	if err != nil {
		return flow, source.Errorf("delivery", "%w", err)
	}
	flow.Delivery = channel.Delivery(i)
	return flow, nil
}
