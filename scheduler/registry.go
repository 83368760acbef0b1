package scheduler

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
)

var (
	registryMu sync.RWMutex
	registry   = map[string]Factory{
		"directive":  Directed,
		"minrtt":     MinRTT,
		"roundrobin": RoundRobin,
		"blest":      BLEST,
		"ecf":        ECF,
		"redundant":  Redundant,
	}
)

// Register makes a scheduler available by name, in any letter case, to
// configuration files and the lab. It panics if the name is taken.
func Register(name string, factory Factory) {
	registryMu.Lock()
	defer registryMu.Unlock()
	name = strings.ToLower(name)
	if registry[name] != nil {
		panic("scheduler: " + name + " is registered twice")
	}
	registry[name] = factory
}

// Lookup returns the scheduler registered under name.
func Lookup(name string) (Factory, error) {
	registryMu.RLock()
	factory := registry[strings.ToLower(name)]
	registryMu.RUnlock()
	if factory == nil {
		return nil, fmt.Errorf("unknown scheduler %q (have %s)", name, strings.Join(Names(), ", "))
	}
	return factory, nil
}

// Names returns the registered names in order.
func Names() []string {
	registryMu.RLock()
	defer registryMu.RUnlock()
	return slices.Sorted(maps.Keys(registry))
}
