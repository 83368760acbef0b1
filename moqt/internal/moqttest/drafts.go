package moqttest

import (
	"cmp"
	"flag"
	"fmt"
	"strings"
	"testing"

	"github.com/plait-quic/plait/moqt"
)

// Draft is what clients offer unless their config says otherwise.
var Draft = flag.Uint("draft", uint(moqt.Drafts()[0]), "the one MoQT draft to test")

// Again says that the tests have already run on another draft.
var Again bool

// RunPerDraft is a TestMain that runs the tests once per draft, unless the flags
// name one, or ask for fuzzing or benchmarks. It returns the exit code.
func RunPerDraft(m *testing.M) int {
	flag.Parse()
	once := false
	flag.Visit(func(f *flag.Flag) {
		once = once || f.Name == "draft" || f.Name == "test.bench" || strings.HasPrefix(f.Name, "test.fuzz")
	})
	if once {
		return m.Run()
	}
	for i, draft := range moqt.Drafts() {
		*Draft, Again = uint(draft), i > 0
		if code := m.Run(); code != 0 {
			fmt.Println("with -draft", *Draft)
			return code
		}
	}
	return 0
}

// Once skips all but the first run of a test that is slow, or chooses its own drafts.
func Once(t testing.TB) {
	if Again {
		t.Skip("it has run on another draft")
	}
}

// Speaking returns a copy of config, which may be nil, that offers one draft.
func Speaking(draft moqt.Draft, config *moqt.Config) *moqt.Config {
	c := *cmp.Or(config, &moqt.Config{})
	c.Drafts = []moqt.Draft{draft}
	return &c
}
