package daemon

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"math"
	"net"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/plait-quic/plait/cmd/plait/internal/credentials"
	"github.com/plait-quic/plait/internal/textfile"
	"github.com/plait-quic/plait/momq"
	"github.com/plait-quic/plait/momq/leo"
	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/moqt/relay"
	"github.com/plait-quic/plait/moqt/token"
	"github.com/plait-quic/plait/scheduler"
)

// Options are the command line. Each one that is not zero overrides the file.
type Options struct {
	// File names the configuration, if there is one.
	File                 string
	Listen               []string
	Cert, Key            string
	HTTP, HTTPS, Metrics string
	TokenKeys            []string
	AllowAnonymous       *bool
	Origins              []string
	LogLevel, LogFormat  string
	DrainTimeout         *time.Duration

	// Trust and Token hold for all upstreams, the file's too.
	Upstreams []string
	Trust     credentials.Trust
	Token     []byte
}

// A Config is a configuration that has been checked, with the files that it names read.
type Config struct {
	options Options
	// file is as the options leave it, with names that are relative to the working directory.
	file *file
	// flags has the flag that overrides each key.
	flags map[string]string

	// listen has addresses in place of names, so that what is checked is what is bound.
	listen      []string
	certificate *credentials.Certificate
	keys        []*token.PublicKey
	origins     []string
	upstreams   []relay.Upstream
	scheduler   scheduler.Factory
	schedule    leo.Schedule
	paths       *pathPolicy
	rules       []momq.Rule
	logLevel    slog.Level
	logJSON     bool
}

// Load reads and checks a configuration. Every error is the operator's to mend,
// and names the flag, or the file, the line and the key.
func Load(o Options) (*Config, error) {
	c := &Config{options: o, file: defaults(), flags: map[string]string{}}
	if o.File != "" {
		if err := textfile.Load(o.File, c.file); err != nil {
			return nil, err
		}
		c.file.rebase(filepath.Dir(o.File))
	}
	c.override(o)
	for _, step := range []func() error{
		c.loadListeners, c.loadCertificate, c.loadUpstreams, c.file.Limits.check,
		c.loadSchedule, c.loadSteering, c.loadOperation, c.loadAccess, c.loadOrigins,
	} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// rebase makes the names in a file relative to its directory.
func (f *file) rebase(dir string) {
	names := []*string{&f.Cert, &f.Key}
	if _, builtin := momq.BuiltinRules(f.Rules); !builtin {
		names = append(names, &f.Rules)
	}
	for i := range f.TokenKeys {
		names = append(names, &f.TokenKeys[i])
	}
	for i := range f.Upstreams {
		names = append(names, &f.Upstreams[i].CA, &f.Upstreams[i].TokenFile)
	}
	for _, name := range names {
		if *name != "" && !filepath.IsAbs(*name) {
			*name = filepath.Join(dir, *name)
		}
	}
}

func (c *Config) override(o Options) {
	f := c.file
	for _, s := range []struct {
		key, flag string
		value     *string
	}{
		{"cert", o.Cert, &f.Cert}, {"key", o.Key, &f.Key},
		{"http", o.HTTP, &f.HTTP}, {"https", o.HTTPS, &f.HTTPS}, {"metrics", o.Metrics, &f.Metrics},
		{"log_level", o.LogLevel, &f.LogLevel}, {"log_format", o.LogFormat, &f.LogFormat},
	} {
		if s.flag != "" {
			*s.value, c.flags[s.key] = s.flag, "--"+strings.ReplaceAll(s.key, "_", "-")
		}
	}
	if o.Listen != nil {
		f.Listen, c.flags["listen"] = o.Listen, "--listen"
	}
	if o.TokenKeys != nil {
		f.TokenKeys, f.AllowAnonymous, c.flags["token_keys"] = o.TokenKeys, false, "--token-key"
	}
	if o.AllowAnonymous != nil {
		f.AllowAnonymous, c.flags["allow_anonymous"] = *o.AllowAnonymous, "--allow-anonymous"
	}
	if o.Origins != nil {
		f.Origins, c.flags["origins"] = o.Origins, "--origin"
	}
	if o.DrainTimeout != nil {
		f.DrainTimeout = textfile.Duration(*o.DrainTimeout)
	}
	if o.Upstreams != nil {
		f.Upstreams, c.flags["upstream"] = nil, "--upstream"
		for _, u := range o.Upstreams {
			f.Upstreams = append(f.Upstreams, upstreamTable{URL: u})
		}
	}
}

// fault blames a key of the top table, or the flag that took its place.
func (c *Config) fault(key string, err error) error {
	if flag := c.flags[key]; flag != "" {
		return fmt.Errorf("%s: %w", flag, err)
	}
	return c.file.Errorf(key, "%w", err)
}

func (c *Config) loadListeners() error {
	f := c.file
	if len(f.Listen) == 0 {
		return c.fault("listen", errors.New("no address"))
	}
	for _, address := range f.Listen {
		resolved, err := net.ResolveUDPAddr("udp", address)
		switch {
		case address == "":
			err = errors.New("an address is empty")
		case err == nil && resolved.Port != 0 && slices.Contains(c.listen, resolved.String()):
			err = fmt.Errorf("%s is given twice", resolved)
		}
		if err != nil {
			return c.fault("listen", err)
		}
		c.listen = append(c.listen, resolved.String())
	}
	for _, site := range c.sites() {
		if _, err := net.ResolveTCPAddr("tcp", site.address); err != nil {
			return c.fault(site.key, err)
		}
	}
	return nil
}

func (c *Config) loadCertificate() (err error) {
	f := c.file
	switch {
	case f.Cert != "" && f.Key == "":
		return c.fault("cert", errors.New("a certificate needs its key too"))
	case f.Cert == "" && f.Key != "":
		return c.fault("key", errors.New("this is a certificate's key, and needs cert too (token keys have a setting of their own)"))
	}
	var hosts []string
	for _, address := range append(slices.Clone(f.Listen), f.HTTPS) {
		if host, _, err := net.SplitHostPort(address); err == nil {
			hosts = append(hosts, host)
		}
	}
	if c.certificate, err = credentials.NewCertificate(f.Cert, f.Key, hosts...); err != nil {
		if e, ok := errors.AsType[*textfile.Error](err); ok && e.File == f.Key {
			return c.fault("key", err)
		}
		return c.fault("cert", err)
	}
	return nil
}

func (c *Config) loadAccess() (err error) {
	f := c.file
	if c.keys, err = credentials.ReadPublicKeys(f.TokenKeys); err != nil {
		return c.fault("token_keys", err)
	}
	if len(c.keys) > 0 && f.AllowAnonymous {
		return c.fault("allow_anonymous", errors.New("a relay with token keys admits nobody without a token: drop one or the other"))
	}
	if i := slices.IndexFunc(c.listen, beyondLoopback); i >= 0 && len(c.keys) == 0 && !f.AllowAnonymous {
		return c.fault("listen", fmt.Errorf("%s is not a loopback address, so anyone could publish and subscribe: "+
			"give --token-key (token_keys), from plait token key, or --allow-anonymous (allow_anonymous)", f.Listen[i]))
	}
	return nil
}

// beyondLoopback reports whether other hosts can reach an ip:port. No ip is every one.
func beyondLoopback(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	return !net.ParseIP(host).IsLoopback()
}

func (c *Config) loadUpstreams() error {
	if len(c.file.Upstreams) == 0 && (c.options.Token != nil || c.options.Trust.Given() != nil) {
		return errors.New("--ca, --fingerprint, --insecure, --token and --token-file are for an upstream, and there is none")
	}
	for _, t := range c.file.Upstreams {
		u, err := c.loadUpstream(t)
		if err != nil {
			return err
		}
		c.upstreams = append(c.upstreams, u)
	}
	return nil
}

func (c *Config) loadUpstream(t upstreamTable) (u relay.Upstream, err error) {
	if u.URL, err = moqt.ParseURL(t.URL); err != nil {
		if c.options.Upstreams != nil {
			return u, c.fault("upstream", err)
		}
		return u, t.Errorf("url", "%w", err)
	}
	if flags := c.options.Trust.Given(); flags != nil {
		if u.TLS, err = c.options.Trust.ClientConfig(u.URL.Host); err != nil {
			return u, fmt.Errorf("--%s: %w", flags[0], err)
		}
	} else if keys := t.Given(); len(keys) > 1 {
		return u, t.Errorf(keys[1], "give either this or %s", keys[0])
	} else if u.TLS, err = t.ClientConfig(u.URL.Host); err != nil {
		return u, t.Errorf(keys[0], "%w", err)
	}
	u.Session = &moqt.Config{Token: c.options.Token}
	if u.Session.Token == nil && t.TokenFile != "" {
		if u.Session.Token, err = credentials.ReadToken(t.TokenFile); err != nil {
			return u, t.Errorf("token_file", "%w", err)
		}
	}
	return u, nil
}

func (t *limitsTable) check() error {
	const (
		count = 1_000_000
		size  = math.MaxInt / 8 // the limits that derive from these must not overflow
		text  = 65_535          // a control message
	)
	for _, l := range []struct {
		key         string
		value, most int64
	}{
		{"sessions", int64(t.Sessions), math.MaxInt32}, {"sessions_per_address", int64(t.SessionsPerAddress), math.MaxInt32},
		{"requests", int64(t.Requests), 10_000}, {"paths", int64(t.Paths), 64},
		{"object_size", int64(t.ObjectSize), size}, {"backlog", int64(t.Backlog), size}, {"cache", int64(t.Cache), size},
		{"rules", int64(t.Rules), count}, {"rule_matches", int64(t.RuleMatches), text}, {"rule_actions", int64(t.RuleActions), text},
		{"rule_key", int64(t.RuleKey), text}, {"rule_value", int64(t.RuleValue), text},
		{"rule_rate", int64(t.RuleRate), count}, {"rule_burst", int64(t.RuleBurst), count},
	} {
		if t.Has(l.key) && l.value < 1 {
			return t.Errorf(l.key, "must be at least 1; leave it out for the default")
		} else if l.value > l.most {
			return t.Errorf(l.key, "must be at most %d", l.most)
		}
	}
	if t.Has("idle_timeout") && t.IdleTimeout.Std() < time.Second {
		return t.Errorf("idle_timeout", "must be at least 1s")
	}
	return nil
}

func (c *Config) loadSchedule() error {
	t := &c.file.Reconfiguration
	c.schedule = leo.Schedule{Period: t.Period.Std(), Offset: t.Offset.Std(), Before: t.Before.Std(), After: t.After.Std()}
	switch s := c.schedule; {
	case s.Period == 0:
	case s.Offset >= s.Period:
		return t.Errorf("offset", "%v is not within the period of %v", t.Offset, t.Period)
	case s.Before >= s.Period-s.After:
		return t.Errorf("period", "%v leaves no time between the zones, %v before and %v after", t.Period, t.Before, t.After)
	}
	return nil
}

func (c *Config) loadSteering() (err error) {
	f := c.file
	if _, err := textfile.Choose("scheduler", f.Scheduler, scheduler.Names()...); err != nil {
		return c.fault("scheduler", err)
	}
	if c.scheduler, err = scheduler.Lookup(strings.TrimSpace(f.Scheduler)); err != nil {
		return c.fault("scheduler", err)
	}
	if f.Rules != "" {
		c.rules, err = momq.LoadRules(f.Rules)
		if errors.Is(err, fs.ErrNotExist) {
			err = fmt.Errorf("%w (the built-in sets are %s)", err, strings.Join(momq.RuleSets(), ", "))
		}
		if err != nil {
			return c.fault("rules", err)
		}
	}
	if f.AckPatience.Std() > time.Second {
		return c.fault("ack_patience", errors.New("must be at most 1s"))
	}
	c.paths, err = newPathPolicy(f, c.schedule)
	return err
}

func (c *Config) loadOperation() error {
	f := c.file
	level, err := textfile.Choose("level", f.LogLevel, "debug", "info", "warn", "error")
	if err != nil {
		return c.fault("log_level", err)
	}
	format, err := textfile.Choose("format", f.LogFormat, "text", "json")
	if err != nil {
		return c.fault("log_format", err)
	}
	c.logLevel, c.logJSON = []slog.Level{slog.LevelDebug, slog.LevelInfo, slog.LevelWarn, slog.LevelError}[level], format == 1

	// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-goaway
	const maxURI = 8192
	if f.DrainTo != "" {
		u, err := url.Parse(f.DrainTo)
		if err != nil || u.Hostname() == "" || u.Scheme != "moqt" && u.Scheme != "https" || len(f.DrainTo) > maxURI {
			return c.fault("drain_to", fmt.Errorf("want a moqt:// or https:// URL of up to %d bytes", maxURI))
		}
	}
	return nil
}

// needsRestart returns the keys that differ in next, and that a running relay cannot change.
func (c *Config) needsRestart(next *Config) (keys []string) {
	a, b := c.file, next.file
	limits := func(t limitsTable) string { t.Table = textfile.Table{}; return fmt.Sprint(t) }
	sameUpstream := func(a, b relay.Upstream) bool {
		return a.URL == b.URL && slices.Equal(a.Session.Token, b.Session.Token)
	}
	sameTrust := func(a, b upstreamTable) bool { return a.Trust == b.Trust }
	for key, same := range map[string]bool{
		"listen": slices.Equal(a.Listen, b.Listen), "cert": a.Cert == b.Cert, "key": a.Key == b.Key,
		"http": a.HTTP == b.HTTP, "https": a.HTTPS == b.HTTPS, "metrics": a.Metrics == b.Metrics,
		"scheduler": a.Scheduler == b.Scheduler, "fixed_labels": slices.Equal(a.FixedLabels, b.FixedLabels),
		"ack_patience": a.AckPatience == b.AckPatience, "log_format": c.logJSON == next.logJSON, "limits": limits(a.Limits) == limits(b.Limits),
		"reconfiguration": c.schedule == next.schedule, "origins": slices.Equal(c.origins, next.origins),
		"upstream": slices.EqualFunc(c.upstreams, next.upstreams, sameUpstream) && slices.EqualFunc(a.Upstreams, b.Upstreams, sameTrust),
	} {
		if !same {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}
