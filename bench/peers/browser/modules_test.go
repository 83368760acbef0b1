package browser

import (
	"os"
	"testing"

	"github.com/chromedp/chromedp"
)

// TestModules runs testdata/modules.js, which tests the page's modules one by one.
func TestModules(t *testing.T) {
	begin(t)
	script, err := os.ReadFile("testdata/modules.js")
	must(t, err)
	b := open(t, startRelay(t).page)
	evaluate[chromedp.Void](b, string(script))
	for _, name := range evaluate[[]string](b, "Object.keys(tests)") {
		t.Run(name, func(t *testing.T) {
			_, err := act(b, chromedp.Evaluate[chromedp.Void]("tests["+js(name)+"]()", chromedp.EvalAwaitPromise))
			must(t, err)
		})
	}
}
