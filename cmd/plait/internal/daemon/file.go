package daemon

import (
	"time"

	"github.com/plait-quic/plait/cmd/plait/internal/credentials"
	"github.com/plait-quic/plait/internal/textfile"
	"github.com/plait-quic/plait/momq/leo"
)

// DefaultListen is where a relay listens unless it is told otherwise.
const DefaultListen = "127.0.0.1:4443"

// A file is the configuration as it is written.
type file struct {
	textfile.Table
	Listen  []string `toml:"listen"`
	Cert    string   `toml:"cert"`
	Key     string   `toml:"key"`
	HTTP    string   `toml:"http"`
	HTTPS   string   `toml:"https"`
	Metrics string   `toml:"metrics"`

	TokenKeys      []string `toml:"token_keys"`
	AllowAnonymous bool     `toml:"allow_anonymous"`
	Origins        []string `toml:"origins"`

	Scheduler   string   `toml:"scheduler"`
	Controller  string   `toml:"controller"`
	Rules       string   `toml:"rules"`
	FixedLabels []string `toml:"fixed_labels"`

	AckPatience textfile.Duration `toml:"ack_patience"`

	LogLevel     string            `toml:"log_level"`
	LogFormat    string            `toml:"log_format"`
	DrainTimeout textfile.Duration `toml:"drain_timeout"`
	DrainTo      string            `toml:"drain_to"`

	Limits          limitsTable     `toml:"limits"`
	Reconfiguration scheduleTable   `toml:"reconfiguration"`
	Upstreams       []upstreamTable `toml:"upstream"`
	Paths           []pathTable     `toml:"path"`
}

// A limit that is left out is zero, which gives the default of its package.
type limitsTable struct {
	textfile.Table
	Sessions           int               `toml:"sessions"`
	SessionsPerAddress int               `toml:"sessions_per_address"`
	Requests           int               `toml:"requests"`
	Paths              int               `toml:"paths"`
	ObjectSize         textfile.Size     `toml:"object_size"`
	Backlog            textfile.Size     `toml:"backlog"`
	Cache              textfile.Size     `toml:"cache"`
	IdleTimeout        textfile.Duration `toml:"idle_timeout"`
	Linger             textfile.Duration `toml:"linger"`

	Rules       int           `toml:"rules"`
	RuleMatches int           `toml:"rule_matches"`
	RuleActions int           `toml:"rule_actions"`
	RuleKey     textfile.Size `toml:"rule_key"`
	RuleValue   textfile.Size `toml:"rule_value"`
	RuleRate    int           `toml:"rule_rate"`
	RuleBurst   int           `toml:"rule_burst"`
}

type scheduleTable struct {
	textfile.Table
	Period textfile.Duration `toml:"period"`
	Offset textfile.Duration `toml:"offset"`
	Before textfile.Duration `toml:"before"`
	After  textfile.Duration `toml:"after"`
}

type upstreamTable struct {
	textfile.Table
	credentials.Trust
	URL       string `toml:"url"`
	TokenFile string `toml:"token_file"`
}

type pathTable struct {
	textfile.Table
	Local      []addresses       `toml:"local"`
	Remote     []addresses       `toml:"remote"`
	Labels     map[string]string `toml:"labels"`
	Controller string            `toml:"controller"`
	Scheduled  bool              `toml:"scheduled"`
}

func defaults() *file {
	s := leo.Starlink()
	return &file{
		Listen:       []string{DefaultListen},
		Scheduler:    "directive",
		Controller:   "cubic",
		AckPatience:  textfile.Duration(100 * time.Millisecond),
		LogLevel:     "info",
		LogFormat:    "text",
		DrainTimeout: textfile.Duration(5 * time.Second),
		Reconfiguration: scheduleTable{
			Period: textfile.Duration(s.Period), Offset: textfile.Duration(s.Offset),
			Before: textfile.Duration(s.Before), After: textfile.Duration(s.After),
		},
	}
}
