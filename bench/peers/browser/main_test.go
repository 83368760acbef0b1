package browser

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

// patience bounds each wait. Only a test that fails uses it up.
const patience = 2 * time.Minute

var (
	lacking  error           // why the tests cannot run here
	plait    string          // the binary
	chromium context.Context // the browser, which the tests share
)

func TestMain(m *testing.M) {
	if err := run(m); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
}

func run(m *testing.M) error {
	browser, noBrowser := exec.LookPath("chromium")
	_, noEncoder := exec.LookPath("ffmpeg")
	if lacking = errors.Join(noBrowser, noEncoder); lacking != nil {
		m.Run()
		return nil
	}
	dir, err := os.MkdirTemp("", "plait")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	plait = filepath.Join(dir, "plait")
	if output, err := exec.Command("go", "-C", "../../..", "build", "-o", plait, "./cmd/plait").CombinedOutput(); err != nil {
		return fmt.Errorf("building plait: %w\n%s", err, output)
	}

	// chromedp turns the sandbox off for root, and only for root.
	allocator, stop := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(browser), chromedp.StartTimeout(patience), chromedp.DisableGPU,
		// Without a GPU, painting is most of the cost.
		chromedp.WindowSize(500, 400), chromedp.Flag("force-prefers-reduced-motion", true),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		// Each window would load these as pages of its own.
		chromedp.Flag("disable-features", "InitialWebUI,PreloadTopChromeWebUI,WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIReloadButton"),
		// No name leads beyond loopback.
		chromedp.Flag("host-resolver-rules", "MAP "+relayName+" 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1"),
		// These two stand in for a public authority.
		chromedp.Flag("ignore-certificate-errors-spki-list", trustedKeyHash()), chromedp.Flag("webtransport-developer-mode", true),
	)...)
	defer stop()
	chromium, stop = chromedp.NewContext(allocator)
	defer stop()
	if err := chromedp.Do(chromium); err != nil {
		return fmt.Errorf("starting %s: %w", browser, err)
	}
	m.Run()
	return nil
}

// begin is every test's first call.
func begin(t *testing.T) {
	t.Helper()
	if lacking != nil {
		t.Skip(lacking)
	}
	t.Parallel()
}

// eventually polls for what other processes do.
func eventually(happened func() bool) bool {
	for start := time.Now(); time.Since(start) < patience; time.Sleep(50 * time.Millisecond) {
		if happened() {
			return true
		}
	}
	return false
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
