package lab_test

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/plait-quic/plait/bench/lab"
	"github.com/plait-quic/plait/internal/textfile"
)

// small is a scenario to which a test adds tables, or in which it replaces text.
const small = `duration = "2s"
warmup = "1s"

[[flow]]
name = "ping"
kind = "messages"
size = "100B"
interval = "100ms"

[[path]]
name = "link"
rate = "10Mbit"
rtt = "40ms"
`

func parse(t *testing.T, text string) *lab.Scenario {
	t.Helper()
	s, err := lab.Parse("s.toml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func run(t *testing.T, s *lab.Scenario, options lab.Options) *lab.Report {
	t.Helper()
	report, err := lab.Run(t.Context(), s, options)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func TestBuiltinsLoad(t *testing.T) {
	if len(lab.Builtins()) == 0 {
		t.Fatal("no built-in scenarios")
	}
	for _, name := range lab.Builtins() {
		if s, err := lab.Load(strings.ToUpper(name)); err != nil || s.Name != name {
			t.Errorf("%s: %v", name, err)
		}
	}
	if _, err := lab.Load("failovre"); !textfile.IsError(err) || !strings.Contains(err.Error(), `"failover"`) {
		t.Errorf("a misspelt name: %v", err)
	}
}

func TestBadScenariosNameLineAndKey(t *testing.T) {
	replace := func(old, text string) string { return strings.Replace(small, old, text, 1) }
	const outage = "[[path.outage]]\nevery = \"1s\"\n"
	for text, want := range map[string]string{
		"":                                     "duration: must be given",
		`duration = "1s"`:                      "needs a [[path]]",
		replace(`"1s"`, `"2s"`):                ":2: warmup",
		"clock = 60\n" + small:                 ":1: clock",
		replace("10Mbit", "10ms"):              ":12: path.rate",
		replace("10Mbit", "0Mbit"):             ":12: path.rate",
		replace(`rtt = "40ms"`, ""):            ":10: path.rtt",
		replace("messages", "mesages"):         `:6: flow.kind: unknown kind "mesages": did you mean "messages"`,
		replace("messages", "bulk"):            ":7: flow.size",
		replace("100B", "0B"):                  ":7: flow.size",
		replace("100ms", "1ns"):                ":8: flow.interval",
		replace("size", "rate='1Mbit'\nsize"):  ":7: flow.rate: cannot be given together",
		replace("size", "class='top'\nsize"):   ":7: flow.class",
		replace(`"ping"`, `"a\u001b[2J"`):      ":5: flow.name",
		small + `jiter = "1ms"`:                `:14: path.jiter`,
		small + `jitter = "50ms"`:              ":14: path.jitter",
		small + `loss = "120%"`:                ":14: path.loss",
		small + `burst = 0.5`:                  ":14: path.burst",
		small + `burst = nan`:                  ":14: path.burst",
		small + `mtu = 576`:                    ":14: path.mtu",
		small + `via = "core"`:                 ":14: path.via",
		small + `controller = "qubic"`:         `:14: path.controller: unknown controller "qubic": did you mean "cubic"`,
		small + `up_rate_trace = "missing"`:    ":14: path.up_rate_trace",
		small + "[[path]]\nname = \"LINK\"":    ":15: path.name",
		small + "[[path.change]]\nrtt = '1s'":  ":14: path.change.at",
		small + "[[path.change]]\nat = '1s'":   ":14: path.change: changes nothing",
		small + outage:                         ":14: path.outage.length",
		small + outage + `length = "1s"`:       ":16: path.outage.length",
		small + outage + `mean_gap = "1s"`:     ":16: path.outage.mean_gap",
		small + outage + `mode = "pause"`:      ":16: path.outage.mode",
		small + outage + `length = {q1="1ms"}`: ":16: path.outage.length.q1",

		small + outage + `length = {p0 = "9ms", p100 = "1ms"}`:       ":16: path.outage.length: p100 is shorter than p0",
		small + "[[rival]]\nname = 'r'\npath = 'lnk'":                ":16: rival.path",
		small + "[[config]]\nname = 'c'\npaths = ['wifi']":           ":16: config.paths",
		small + "[[config]]\nname = 'c'\npaths = []":                 ":16: config.paths",
		small + "[[config]]\nname = 'c'\nscheduler = 'best'":         ":16: config.scheduler",
		small + "[[config]]\nname = 'c'\ncontroller = 'best'":        ":16: config.controller",
		small + "[[config]]\nname = 'c'\nrules = 'paper'":            ":16: config.rules: rules steer video",
		small + "[[config]]\nname = 'c'\ndelivery = 'fec'":           ":16: config.delivery",
		replace(`size = "100B"`, "delivery='rateless'\nsize='2MiB'"): ":7: flow.delivery: rateless carries",
		replace(`size = "100B"`, "delivery='datagram'\nsize='2KiB'"): ":7: flow.delivery: a datagram holds",
		video + "[[config]]\nname = 'c'\nrules = 'papr'":             `config.rules: unknown rule set "papr"`,
		video + "[[config]]\nname = 'c'\nrules = 'missing.toml'":     "config.rules: missing.toml",
	} {
		s, err := lab.Parse("s.toml", []byte(text))
		if err == nil {
			_, err = lab.Run(t.Context(), s, lab.Options{})
		}
		if !textfile.IsError(err) || !strings.HasPrefix(err.Error(), "s.toml") || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v\nwant %s", err, want)
		}
	}
}

func TestSpellingDoesNotChangeResults(t *testing.T) {
	plain := "clock = \"3s\"\n" + small + `
[[path.outage]]
mean_gap = "300ms"
length = { p0 = "10ms", p100 = "90ms" }
mode = "hold"
[[config]]
name = "c"
paths = ["link"]
delivery = "datagram"
`
	typed := strings.NewReplacer(`"3s"`, "3", "\n", "\r\n", "10Mbit", "10 mbit/s", "p100", "P100", "hold", "Hold",
		"messages", "Messages", "rtt", "RTT", `["link"]`, `"Link"`, "datagram", "DATAGRAM").Replace(plain)
	want, got := run(t, parse(t, plain), lab.Options{}), run(t, parse(t, "\ufeff"+typed), lab.Options{})
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v\nwant %+v", got.Results[0].Flows, want.Results[0].Flows)
	}
}

func TestTracesAreRelativeToTheScenario(t *testing.T) {
	dir := t.TempDir()
	write := func(name, text string) string {
		name = filepath.Join(dir, name)
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return name
	}
	write("rate", "1\n")
	write("delay", "70\n")
	file := write("s.toml", strings.NewReplacer(`rate = "10Mbit"`, `rate_trace = "rate"`, `rtt = "40ms"`, `delay_trace = "delay"`).Replace(small))
	s, err := lab.Load(file)
	if err != nil {
		t.Fatal(err)
	}
	within(t, "the latency", run(t, s, lab.Options{}).Results[0].Flows[0].Latency.P50, 70, 71)

	write("delay", "70\n70 ms\n")
	if _, err := lab.Load(file); err == nil || !strings.Contains(err.Error(), "s.toml:13: path.delay_trace: "+filepath.Join(dir, "delay")+":2:") {
		t.Errorf("a bad trace: %v", err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(small)
	for _, name := range []string{"starlink-wifi", "failover", "fairness", "cellular-fec"} {
		text, err := os.ReadFile("scenarios/" + name + ".toml")
		if err != nil {
			f.Fatal(err)
		}
		f.Add(string(text))
	}
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(strings.ToLower(text), "trace") || strings.Contains(text, `\`) {
			t.Skip("it may name any file")
		}
		switch s, err := lab.Parse("s.toml", []byte(text)); {
		case err != nil && (!textfile.IsError(err) || strings.Contains(err.Error(), "\n")):
			t.Errorf("not a file error of one line: %v", err)
		case err == nil && (s.Warmup >= s.Duration || s.Clock >= time.Minute || len(s.Configs) == 0):
			t.Errorf("accepted %+v", s)
		}
	})
}
