package momq

import (
	"encoding/binary"
	"slices"

	"github.com/plait-quic/plait/scheduler"
)

// A preferenceCache merges the preferences of the rules that an object matches.
// The transport keeps the list, so each is made once and never changed.
type preferenceCache struct {
	lists map[string][]scheduler.Label
	// key holds the indices of the matching rules.
	key []byte
}

// maxPreferenceLists bounds the cache. Objects that match more combinations of
// rules than this cost allocations, not memory.
const maxPreferenceLists = 64

const indexSize = 4

func (c *preferenceCache) reset() { c.key = c.key[:0] }

func (c *preferenceCache) add(rule int) {
	c.key = binary.LittleEndian.AppendUint32(c.key, uint32(rule))
}

func (c *preferenceCache) merged(rules []boundRule) []scheduler.Label {
	switch len(c.key) {
	case 0:
		return nil
	case indexSize:
		return rules[binary.LittleEndian.Uint32(c.key)].prefer
	}
	if list, ok := c.lists[string(c.key)]; ok {
		return list
	}
	var list []scheduler.Label
	for index := range slices.Chunk(c.key, indexSize) {
		for _, label := range rules[binary.LittleEndian.Uint32(index)].prefer {
			list = appendPreference(list, label)
		}
	}
	if c.lists == nil || len(c.lists) == maxPreferenceLists {
		c.lists = map[string][]scheduler.Label{}
	}
	c.lists[string(c.key)] = list
	return list
}
