package momq

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/scheduler"
)

// The code points are those of the paper's table 5. docs/momq.md has the layouts.
const (
	optionEnable = 0x10

	typeRule   = 0x50 // PATH_MAPPING_RULE
	typeResult = 0x51 // PATH_MAPPING_RESULT
	typeReport = 0x52 // PATH_STATE_REPORT
	typeLabels = 0x53 // PATH_LABEL_UPDATE

	opInstall = 0x00
	opRemove  = 0x01

	// maxBody is what the length field of a control message can say.
	maxBody = math.MaxUint16
)

// A Status is a relay's answer to a rule operation.
type Status uint8

// The answers, by their values on the wire.
const (
	StatusOK Status = iota
	StatusRejected
	StatusNotAuthorized
	StatusInvalidRule
	StatusNotFound
)

func (s Status) String() string {
	return nameOf(uint8(s), "OK", "REJECTED", "NOT_AUTHORIZED", "INVALID_RULE", "NOT_FOUND")
}

// A PathStatus is what a relay thinks of a path.
type PathStatus uint8

// The states of a path, by their values on the wire.
const (
	PathActive      PathStatus = iota
	PathDegraded               // silent, so that it gets data only if all are
	PathUnavailable            // not validated yet
)

func (s PathStatus) String() string { return nameOf(uint8(s), "ACTIVE", "DEGRADED", "UNAVAILABLE") }

func nameOf(code uint8, names ...string) string {
	if int(code) < len(names) {
		return names[code]
	}
	return fmt.Sprintf("status %#x", code)
}

// A Path is one path as the relay sees it.
type Path struct {
	ID     scheduler.PathID
	Status PathStatus
	// Labels are the operator's and the subscriber's, merged. They must not be changed.
	Labels scheduler.Labels
}

func (p Path) equal(other Path) bool {
	return p.ID == other.ID && p.Status == other.Status && maps.Equal(p.Labels, other.Labels)
}

type ruleMessage struct {
	op   uint8
	rule Rule
}

func (m *ruleMessage) encode() []byte {
	b := append(moqt.AppendVarint(nil, m.rule.ID), m.op)
	b = moqt.AppendVarint(b, m.rule.Priority)
	b = moqt.AppendVarint(b, uint64(len(m.rule.Match)))
	for _, match := range m.rule.Match {
		b = append(moqt.AppendString(b, match.Key), byte(match.Operator))
		b = moqt.AppendString(b, match.Value)
	}
	b = moqt.AppendVarint(b, uint64(len(m.rule.Actions)))
	for _, action := range m.rule.Actions {
		b = moqt.AppendString(moqt.AppendVarint(b, action.Type), action.Params)
	}
	return b
}

// errNoRuleID is the one fault of a rule that no result can answer.
var errNoRuleID = errors.New("PATH_MAPPING_RULE without a rule ID")

func (m *ruleMessage) decode(body []byte) error {
	d := moqt.NewDecoder(body)
	if m.rule.ID = d.Varint(); d.Err() != nil {
		return errNoRuleID
	}
	m.op, m.rule.Priority = d.Uint8(), d.Varint()
	m.rule.Match = decodeList(d, func() Match {
		return Match{string(d.Bytes()), Operator(d.Uint8()), string(d.Bytes())}
	})
	m.rule.Actions = decodeList(d, func() Action { return Action{d.Varint(), string(d.Bytes())} })
	if m.op != opInstall && m.op != opRemove {
		return fmt.Errorf("unknown operation %#x", m.op)
	}
	return d.Finish()
}

type resultMessage struct {
	id     uint64
	status Status
	reason string
}

func (m *resultMessage) encode() []byte {
	return moqt.AppendString(append(moqt.AppendVarint(nil, m.id), byte(m.status)), m.reason)
}

func (m *resultMessage) decode(body []byte) error {
	d := moqt.NewDecoder(body)
	*m = resultMessage{d.Varint(), Status(d.Uint8()), string(d.Bytes())}
	return d.Finish()
}

type reportMessage struct {
	sequence uint64
	paths    []Path
}

// encode lists every path, and leaves out the labels of those that would
// overflow the message.
func (m *reportMessage) encode() []byte {
	const bareEntry = 7 // the longest path ID, a status, and no labels
	b := moqt.AppendVarint(moqt.AppendVarint(nil, m.sequence), uint64(len(m.paths)))
	for i, p := range m.paths {
		bare := append(moqt.AppendVarint(b, uint64(p.ID)), byte(p.Status))
		if b = appendLabels(bare, p.Labels); len(b)+bareEntry*(len(m.paths)-1-i) > maxBody {
			b = appendLabels(bare, nil)
		}
	}
	return b
}

func (m *reportMessage) decode(body []byte) error {
	d := pathDecoder{Decoder: moqt.NewDecoder(body)}
	m.sequence = d.Varint()
	m.paths = decodeList(d.Decoder, func() Path { return Path{d.pathID(), PathStatus(d.Uint8()), d.labels()} })
	return cmp.Or(d.Finish(), d.fault)
}

type labelsMessage struct {
	path   scheduler.PathID
	labels scheduler.Labels
}

func (m *labelsMessage) encode() []byte {
	return appendLabels(moqt.AppendVarint(nil, uint64(m.path)), m.labels)
}

func (m *labelsMessage) decode(body []byte) error {
	d := pathDecoder{Decoder: moqt.NewDecoder(body)}
	*m = labelsMessage{d.pathID(), d.labels()}
	return cmp.Or(d.Finish(), d.fault)
}

func sortedKeys(labels scheduler.Labels) []string { return slices.Sorted(maps.Keys(labels)) }

func appendLabels(b []byte, labels scheduler.Labels) []byte {
	b = moqt.AppendVarint(b, uint64(len(labels)))
	for _, key := range sortedKeys(labels) {
		b = moqt.AppendString(moqt.AppendString(b, key), labels[key])
	}
	return b
}

// decodeList reads a counted list. It grows with what the message holds, never
// with what the count claims.
func decodeList[T any](d *moqt.Decoder, entry func() T) []T {
	var list []T
	for n := d.Varint(); n > 0 && d.Err() == nil; n-- {
		list = append(list, entry())
	}
	return list
}

// A pathDecoder reads the fields that both messages about paths have.
type pathDecoder struct {
	*moqt.Decoder
	fault error
}

func (d *pathDecoder) pathID() scheduler.PathID {
	id := d.Varint()
	if id > math.MaxUint32 {
		d.fault = errors.New("path ID out of range")
	}
	return scheduler.PathID(id)
}

func (d *pathDecoder) labels() scheduler.Labels {
	labels := scheduler.Labels{}
	for n := d.Varint(); n > 0 && d.Err() == nil; n-- {
		key := string(d.Bytes())
		if _, repeated := labels[key]; repeated {
			d.fault = errors.New("repeated label")
		}
		labels[key] = string(d.Bytes())
	}
	return labels
}
