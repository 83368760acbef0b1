package daemon

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plait-quic/plait/cmd/plait/internal/credentials"
	"github.com/plait-quic/plait/internal/textfile"
	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/moqt/token"
)

func TestFaultsNameTheirLineAndKey(t *testing.T) {
	f := newFolder(t)
	f.write("private", string(f.key("public", token.EdDSA).Marshal()))
	f.write("rules.toml", "[[rule]]\nurgency = 300")
	for text, want := range map[string]string{
		"lisen = ':1'":      `:1: lisen: unknown key: did you mean "listen"`,
		"\nlisten = '4443'": ":2: listen: address 4443: missing port",
		"listen = []":       ":1: listen: no address",
		"listen = ''":       ":1: listen: an address is empty",
		"listen = ['127.0.0.1:1', '127.0.0.1:1']": ":1: listen: 127.0.0.1:1 is given twice",
		"http = 8080":                                                    ":1: http: ",
		"cert = 'public'":                                                ":1: cert: a certificate needs its key",
		"key = 'public'":                                                 ":1: key: this is a certificate's key",
		"cert = 'public'\nkey = 'none'":                                  ":2: key: ",
		"cert = 'public'\nkey = 'public'":                                ":1: cert: ",
		"token_keys = 'private'":                                         ":1: token_keys: " + filepath.Join(f.dir, "private") + ":4: private: this is a private key",
		"token_keys = 'public'\nallow_anonymous = true":                  ":2: allow_anonymous: ",
		"scheduler = 'minrt'":                                            `:1: scheduler: unknown scheduler "minrt": did you mean "minrtt"`,
		"controller = 'bbr'":                                             `:1: controller: unknown controller "bbr": did you mean "bbr3"`,
		"rules = 'rules.toml'":                                           ":1: rules: " + filepath.Join(f.dir, "rules.toml") + ":2: rule.urgency",
		"rules = 'papr'":                                                 ":1: rules: " + filepath.Join(f.dir, "papr") + ": no such file or directory (the built-in sets are paper",
		"log_level = 'loud'":                                             ":1: log_level: ",
		"ack_patience = '2s'":                                            ":1: ack_patience: must be at most 1s",
		"ack_patience = '-1s'":                                           ":1: ack_patience: ",
		"drain_to = 'next:4443'":                                         ":1: drain_to: ",
		"[limits]\nsessions = 0":                                         ":2: limits.sessions: must be at least 1",
		"[limits]\npaths = 65":                                           ":2: limits.paths: must be at most 64",
		"[limits]\ncache = 'lots'":                                       ":2: limits.cache: ",
		"[reconfiguration]\noffset = '27s'":                              ":2: reconfiguration.offset: ",
		"[[upstream]]\ninsecure = true":                                  ":1: upstream.url: ",
		"[[upstream]]\nurl = 'moqt://a'\nfingerprint = 'f'":              ":3: upstream.fingerprint: ",
		"[[upstream]]\nurl = 'moqt://a'\nca = 'x'\ninsecure = true":      ":4: upstream.insecure: give either",
		"[[upstream]]\nurl = 'moqt://a'\ntoken_file = 'private'":         ":3: upstream.token_file: ",
		"[[path]]\nlocal = 'eth0'":                                       ":2: path.local: want an address",
		"[[path]]\nremote = []":                                          ":1: path: a list of addresses is empty",
		"[[path]]\n[[path]]\nlocal = ':1'":                               ":2: path: no path gets here",
		"[[path]]\ncontroller = 'cubic'\nscheduled = true":               ":3: path.scheduled: ",
		"[[path]]\nlabels = { a = '" + strings.Repeat("x", 5000) + "' }": ":2: path.labels: ",
	} {
		name := f.write("relay.toml", text)
		if _, err := Load(Options{File: name}); !textfile.IsError(err) || !strings.HasPrefix(err.Error(), name+want) {
			t.Errorf("%.60q: %v; want %s", text, err, want)
		}
	}
}

func TestAnOpenRelayStaysOnLoopback(t *testing.T) {
	f := newFolder(t)
	f.key("public", token.EdDSA)
	for address, reachable := range map[string]bool{
		"127.0.0.1:1": false, "127.9.9.9:1": false, "[::1]:1": false, "localhost:1": false,
		":1": true, "0.0.0.0:1": true, "[::]:1": true, "192.0.2.1:1": true, "[::ffff:192.0.2.1]:1": true, "[fe80::1%lo]:1": true,
	} {
		listen := []string{"127.0.0.2:1", address}
		if _, err := Load(Options{Listen: listen}); (err != nil) != reachable || reachable && !strings.Contains(err.Error(), "--allow-anonymous") {
			t.Errorf("%s: %v", address, err)
		}
		for _, o := range []Options{{AllowAnonymous: new(true)}, {TokenKeys: []string{filepath.Join(f.dir, "public")}}} {
			o.Listen = listen
			if _, err := Load(o); err != nil {
				t.Errorf("%s: %v", address, err)
			}
		}
	}
}

func TestFlagsOverrideTheFile(t *testing.T) {
	f := newFolder(t)
	f.key("public", token.EdDSA)
	f.write("token", "\ufeffsecret\r\n")
	name := f.write("relay.toml", "listen = ':1'\nallow_anonymous = true\nhttp = ':2'\nhttps = ':3'\n"+
		"[[upstream]]\nurl = 'moqt://a'\ntoken_file = 'token'\nfingerprint = 'bad'")
	o := Options{File: name, HTTP: ":4", TokenKeys: []string{filepath.Join(f.dir, "public")}, Trust: credentials.Trust{Insecure: true}}
	c, err := Load(o)
	if err != nil {
		t.Fatal(err)
	}
	if u := c.upstreams[0]; !slices.Equal(c.sites(), []site{{"http", ":4"}, {"https", ":3"}}) || len(c.keys) != 1 ||
		!u.TLS.InsecureSkipVerify || string(u.Session.Token) != "secret" {
		t.Errorf("%+v", c.file)
	}
	o.Upstreams, o.Listen = []string{"moqt://b:1"}, []string{":5"}
	next, err := Load(o)
	if err != nil || len(next.upstreams) != 1 || next.upstreams[0].Session.Token != nil {
		t.Fatalf("the file's upstream or its token is left: %v", err)
	}
	if got := c.needsRestart(next); !slices.Equal(got, []string{"listen", "upstream"}) {
		t.Errorf("a restart is needed for %q", got)
	}
	o.TokenKeys, o.AllowAnonymous = nil, new(false)
	if _, err := Load(o); err == nil || !strings.HasPrefix(err.Error(), "--listen: ") {
		t.Error(err)
	}
}

func TestLimitsHold(t *testing.T) {
	w := newWorld(t)
	w.start("[limits]\nobject_size = '1 KB'\nrules = 1\nrequests = 1")
	publisher, c := w.connectWith(""), w.connectWith("")
	publisher.announce()
	c.subscribe()
	if second := c.subscribe(); *second == nil || !strings.Contains((*second).Error(), "EXCESSIVE_LOAD") {
		t.Errorf("a second request: %v", *second)
	}
	publisher.send(1000)
	publisher.send(1001)
	c.do(func(*moqt.Session) {
		for id := range uint64(2) {
			rule := urgent
			rule.ID = id
			_ = c.Install(rule, nil) // the answers are counted below
		}
	})
	if rejected := w.metric(`plait_momq_answers_total{status="rejected"}`); c.objects != 1 || rejected != 1 {
		t.Errorf("%d objects, and %v rules rejected", c.objects, rejected)
	}
}

func TestTheManualIsTrue(t *testing.T) {
	manual, err := os.ReadFile("../../../../docs/relay.md")
	if err != nil {
		t.Fatal(err)
	}
	examples := regexp.MustCompile("(?s)```toml\n(.*?)```").FindAllSubmatch(manual, -1)
	for _, example := range examples {
		if err := textfile.Decode("relay.md", example[1], defaults()); err != nil {
			t.Error(err)
		}
	}
	w := newWorld(t)
	w.key("public", token.EdDSA)
	w.start("token_keys = 'public'\nrules = 'paper'")
	w.connectWith("")
	w.RunFor(time.Second)
	names := regexp.MustCompile(`# TYPE plait_(\w+)`).FindAllStringSubmatch(w.scrape(), -1)
	for _, name := range names {
		if !strings.HasPrefix(name[1], "go_") && !strings.HasPrefix(name[1], "process_") && !strings.Contains(string(manual), "`"+name[1]) {
			t.Errorf("the manual lacks the metric %s", name[1])
		}
	}
	if len(examples) == 0 || len(names) == 0 {
		t.Errorf("%d examples and %d metrics", len(examples), len(names))
	}
}

// The steps that look up names or read files are left out.
func FuzzConfig(f *testing.F) {
	f.Add("controller = 'leocc'\n[limits]\ncache = '1MB'\n[reconfiguration]\nperiod = '20s'\n[[path]]\nlocal = [':1', '10.0.0.0/8']\nscheduled = true\nlabels = { a = 'b' }")
	f.Fuzz(func(t *testing.T, text string) {
		c := &Config{file: defaults()}
		err := textfile.Decode("f", []byte(text), c.file)
		c.file.Rules = ""
		for _, step := range []func() error{c.file.Limits.check, c.loadSchedule, c.loadSteering, c.loadOperation} {
			if err == nil {
				err = step()
			}
		}
		if err != nil && (!textfile.IsError(err) || strings.Contains(err.Error(), "\n")) {
			t.Errorf("%q", err)
		}
	})
}
