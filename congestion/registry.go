package congestion

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
)

var (
	registryMu sync.RWMutex
	registry   = map[string]Factory{}
)

// Register makes a controller available by name, in any letter case, to
// configuration files and the lab. It panics if the name is taken. The built-in
// controllers register themselves when their package is imported.
func Register(name string, factory Factory) {
	registryMu.Lock()
	defer registryMu.Unlock()
	name = strings.ToLower(name)
	if registry[name] != nil {
		panic("congestion: controller " + name + " is registered twice")
	}
	registry[name] = factory
}

// Lookup returns the controller registered under name.
func Lookup(name string) (Factory, error) {
	registryMu.RLock()
	factory := registry[strings.ToLower(name)]
	registryMu.RUnlock()
	if factory == nil {
		return nil, fmt.Errorf("unknown controller %q (have %s)", name, strings.Join(Names(), ", "))
	}
	return factory, nil
}

// Names returns the registered names in order.
func Names() []string {
	registryMu.RLock()
	defer registryMu.RUnlock()
	return slices.Sorted(maps.Keys(registry))
}
