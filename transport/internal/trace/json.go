package trace

import (
	"encoding/hex"
	"encoding/json"
	"strconv"
	"time"
)

// A record is JSON being written, field by field.
type record []byte

// key starts a field, or with an empty name an element.
func (r *record) key(name string) {
	if last := (*r)[len(*r)-1]; last != '{' && last != '[' {
		*r = append(*r, ',')
	}
	if name != "" {
		*r = append(append(append(*r, '"'), name...), '"', ':')
	}
}

func (r *record) raw(name, value string) *record {
	r.key(name)
	*r = append(*r, value...)
	return r
}

func (r *record) object(name string) *record { return r.raw(name, "{") }

func (r *record) array(name string) *record { return r.raw(name, "[") }

func (r *record) end(brackets string) *record {
	*r = append(*r, brackets...)
	return r
}

func (r *record) uint(name string, v uint64) *record {
	r.key(name)
	*r = strconv.AppendUint(*r, v, 10)
	return r
}

func (r *record) int(name string, v int) *record { return r.uint(name, uint64(max(v, 0))) }

func (r *record) bool(name string, v bool) *record { return r.raw(name, strconv.FormatBool(v)) }

func (r *record) millis(name string, d time.Duration) *record {
	r.key(name)
	*r = strconv.AppendFloat(*r, float64(d.Microseconds())/1000, 'f', -1, 64)
	return r
}

// word writes a string that needs no escaping.
func (r *record) word(name, v string) *record { return r.raw(name, `"`).end(v).end(`"`) }

// text writes a string that may hold anything.
func (r *record) text(name, v string) *record {
	quoted, _ := json.Marshal(v) // a string always encodes
	return r.raw(name, string(quoted))
}

func (r *record) hex(name string, v []byte) *record { return r.word(name, hex.EncodeToString(v)) }
