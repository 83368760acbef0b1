package momq

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport"
)

// ErrNotNegotiated says that the session has no MoMQ to carry rules or labels.
var ErrNotNegotiated = errors.New("the relay does not speak MoMQ")

// A RuleError is a relay's refusal to install or remove a rule.
type RuleError struct {
	Rule   Rule
	Status Status
	Reason string
}

func (e *RuleError) Error() string {
	text := fmt.Sprintf("the relay refused rule %q: %v", e.Rule.title(), e.Status)
	if e.Reason != "" {
		text += fmt.Sprintf(": %.200q", e.Reason)
	}
	return text
}

// A ClientConfig is the subscriber's side of MoMQ.
type ClientConfig struct {
	// Session configures MoQT. The paths of its transport are the ones to wait
	// for, and the relay is told their labels whenever they open.
	Session *moqt.Config
	// Rules are installed before the session is ready. Their IDs must differ.
	Rules []Rule
	// PathWait is how long a path that does not come up may keep the session
	// from being ready. The default is 2 s.
	PathWait time.Duration
	// OnPaths is called with each of the relay's reports.
	OnPaths func([]Path)
}

// A Client is the subscriber's end of a session. Its methods are called on the
// session's loop.
type Client struct {
	session    *moqt.Session
	negotiated bool
	onPaths    func([]Path)
	startup    startup

	report reportMessage
	// labelled holds the live paths whose labels the relay has been sent.
	labelled map[scheduler.PathID]bool
	// awaited holds the operations without an answer, oldest first.
	awaited []operation
}

type operation struct {
	rule Rule
	done func(error)
}

// Connect is [moqt.Connect] with MoMQ, and is called on the loop. A nil config
// is a good one.
//
// The handler's OnReady waits until the paths are open and labelled and the
// rules are answered, so that what is subscribed to there is steered from its
// first object. It comes whatever the answers: see [Client.Err].
func Connect(loop *transport.Loop, addr netip.AddrPort, u moqt.URL, tlsConfig *tls.Config, config *ClientConfig, h moqt.Handler) (*Client, error) {
	config = cmp.Or(config, new(ClientConfig))
	sessionConfig := *cmp.Or(config.Session, new(moqt.Config))
	paths := cmp.Or(sessionConfig.Transport, new(transport.Config)).Paths
	if err := checkClient(paths, config.Rules); err != nil {
		return nil, err
	}
	c := &Client{onPaths: config.OnPaths, labelled: map[scheduler.PathID]bool{}}
	c.startup = startup{
		client:   c,
		paths:    len(paths),
		pathWait: cmp.Or(config.PathWait, defaultPathWait),
		rules:    slices.Clone(config.Rules),
		onReady:  h.OnReady,
	}
	c.startup.timer = loop.NewTimer(c.startup.onTimeout)

	sessionConfig.Extensions = append(slices.Clip(sessionConfig.Extensions), c.extension)
	wrapped := h
	wrapped.OnReady = func(*moqt.Session) { c.startup.begin() }
	wrapped.OnPath = func(info transport.PathInfo) {
		if h.OnPath != nil {
			h.OnPath(info)
		}
		c.onPath(info)
	}
	wrapped.OnClose = func(err error) {
		c.onClose(err)
		if h.OnClose != nil {
			h.OnClose(err)
		}
	}
	var err error
	if c.session, err = moqt.Connect(loop, addr, u, tlsConfig, &sessionConfig, wrapped); err != nil {
		return nil, err
	}
	return c, nil
}

func checkClient(paths []transport.PathConfig, rules []Rule) error {
	for i, p := range paths {
		if err := CheckLabels(p.Labels); err != nil {
			return fmt.Errorf("path %d: %w", i+1, err)
		}
	}
	seen := map[uint64]bool{}
	for _, r := range rules {
		if seen[r.ID] {
			return fmt.Errorf("two rules have ID %d, so that one would replace the other", r.ID)
		}
		seen[r.ID] = true
	}
	return nil
}

func (c *Client) extension(*moqt.Session) moqt.Extension {
	return moqt.Extension{
		Option:   optionEnable,
		Value:    1,
		Messages: []uint64{typeResult, typeReport},
		OnStart:  func(uint64) { c.negotiated = true },
		OnMessage: func(typ uint64, body []byte) error {
			if typ == typeResult {
				return c.onResult(body)
			}
			return c.onReport(body)
		},
	}
}

// Session returns the MoQT session.
func (c *Client) Session() *moqt.Session { return c.session }

// Negotiated reports whether both ends have enabled MoMQ.
func (c *Client) Negotiated() bool { return c.negotiated }

// Err returns, once the session is ready, why a configured rule is not in force:
// [ErrNotNegotiated], the first [*RuleError], or the lack of an answer. The
// session goes on regardless.
func (c *Client) Err() error { return c.startup.err }

// Paths returns the relay's latest report, which must not be changed.
func (c *Client) Paths() []Path { return c.report.paths }

// Install installs a rule, or replaces the one with its ID, for the objects that
// the relay queues from then on. Unless it returns an error, it later calls
// done, which may be nil, with nil, a [*RuleError] or the end of the session.
func (c *Client) Install(r Rule, done func(error)) error {
	return c.request(ruleMessage{opInstall, r}, done)
}

// Remove removes a rule, and answers as [Client.Install] does.
func (c *Client) Remove(id uint64, done func(error)) error {
	return c.request(ruleMessage{opRemove, Rule{ID: id}}, done)
}

func (c *Client) request(m ruleMessage, done func(error)) error {
	if !c.negotiated {
		return ErrNotNegotiated
	}
	if err := c.session.SendControl(typeRule, m.encode()); err != nil {
		return fmt.Errorf("rule %q: %w", m.rule.title(), err)
	}
	if done == nil {
		done = func(error) {}
	}
	c.awaited = append(c.awaited, operation{m.rule, done})
	return nil
}

// SetLabels replaces this end's labels for a live path.
func (c *Client) SetLabels(id scheduler.PathID, labels scheduler.Labels) error {
	if !c.negotiated {
		return ErrNotNegotiated
	}
	if err := CheckLabels(labels); err != nil {
		return err
	}
	if err := c.session.Conn().SetPathLabels(id, maps.Clone(labels)); err != nil {
		return err
	}
	delete(c.labelled, id)
	c.sendLabels()
	return nil
}

// sendLabels labels the paths that the relay is sure to know: it has answered
// on them, or reported them.
func (c *Client) sendLabels() {
	if !c.negotiated {
		return
	}
	for _, info := range c.session.Conn().AppendPaths(nil) {
		_, reported := c.reported(info.ID)
		if known := reported || info.State != transport.PathValidating; known && !c.labelled[info.ID] {
			c.labelled[info.ID] = true
			m := labelsMessage{info.ID, info.Labels}
			_ = c.session.SendControl(typeLabels, m.encode()) // fails only as the session closes
		}
	}
}

func (c *Client) reported(id scheduler.PathID) (PathStatus, bool) {
	i := slices.IndexFunc(c.report.paths, func(p Path) bool { return p.ID == id })
	if i < 0 {
		return PathUnavailable, false
	}
	return c.report.paths[i].Status, true
}

func (c *Client) onPath(info transport.PathInfo) {
	if info.State == transport.PathClosed {
		delete(c.labelled, info.ID)
	}
	c.sendLabels()
	c.startup.checkPaths()
}

func (c *Client) onReport(body []byte) error {
	var m reportMessage
	if err := m.decode(body); err != nil {
		return fmt.Errorf("PATH_STATE_REPORT: %w", err)
	}
	if m.sequence < c.report.sequence {
		return nil
	}
	c.report = m
	c.sendLabels()
	if c.onPaths != nil {
		c.onPaths(m.paths)
	}
	c.startup.checkPaths()
	return nil
}

func (c *Client) onResult(body []byte) error {
	var m resultMessage
	if err := m.decode(body); err != nil {
		return fmt.Errorf("PATH_MAPPING_RESULT: %w", err)
	}
	i := slices.IndexFunc(c.awaited, func(op operation) bool { return op.rule.ID == m.id })
	if i < 0 {
		return fmt.Errorf("PATH_MAPPING_RESULT for rule %d, which awaits none", m.id)
	}
	op := c.awaited[i]
	c.awaited = slices.Delete(c.awaited, i, i+1)
	if m.status == StatusOK {
		op.done(nil)
	} else {
		op.done(&RuleError{op.rule, m.status, m.reason})
	}
	return nil
}

func (c *Client) onClose(err error) {
	c.startup.end()
	awaited := c.awaited
	c.awaited = nil
	for _, op := range awaited {
		op.done(cmp.Or(err, moqt.ErrClosed))
	}
}
