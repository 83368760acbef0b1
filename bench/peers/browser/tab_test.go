package browser

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
)

// A tab is closed when its test ends.
type tab struct {
	t   *testing.T
	ctx context.Context
	// foreign says that the page is not ours, so that its exceptions fail no test.
	foreign bool
}

// newTab fails the test if the page throws, or breaks its Content-Security-Policy.
func newTab(t *testing.T) *tab {
	t.Helper()
	ctx, closeTab := chromedp.NewContext(chromium)
	b := &tab{t: t, ctx: ctx}
	must(t, chromedp.Do(ctx))
	var messages []chromedp.ConsoleMessage
	var reading sync.WaitGroup
	console := chromedp.Console(ctx)
	reading.Go(func() {
		for m, err := range console {
			if err != nil {
				return
			}
			messages = append(messages, m)
		}
	})
	t.Cleanup(func() {
		closeTab()
		reading.Wait()
		for _, m := range messages {
			if !b.foreign && (m.IsException() || m.Source == "security") {
				t.Errorf("%s:%d: %s", m.URL, m.Line+1, m.Text)
			} else if t.Failed() {
				t.Log("console:", m.Text)
			}
		}
	})
	return b
}

// open loads a page, and runs the scripts before the page's own.
func open(t *testing.T, url string, scripts ...string) *tab {
	t.Helper()
	b := newTab(t)
	for _, script := range scripts {
		_, err := chromedp.Call(b.ctx, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: script})
		must(t, err)
	}
	b.do(chromedp.Navigate(url))
	return b
}

func act[T any](b *tab, action chromedp.Action[T]) (T, error) {
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	return chromedp.Run(ctx, action)
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	_, err := act(b, chromedp.Steps(steps...))
	must(b.t, err)
}

// evaluate returns an expression's value, or what its promise comes to.
func evaluate[T any](b *tab, expression string) T {
	b.t.Helper()
	value, err := act(b, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
	must(b.t, err)
	return value
}

// js writes a value as JavaScript.
func js[T string | []string](value T) string {
	text, _ := json.Marshal(value) // strings always can be
	return string(text)
}

// await waits for an expression to be true. Elements are known to it by their IDs.
func (b *tab) await(condition string) {
	b.t.Helper()
	var holds bool
	var err error // such as that of a page that is loading
	if !eventually(func() bool { holds, err = act(b, chromedp.Evaluate[bool]("Boolean("+condition+")")); return holds }) {
		b.screenshot("failure")
		b.t.Fatalf("never true: %s (%v)\nThe page says: %s", condition, err, evaluate[string](b, "document.body.innerText"))
	}
}

func (b *tab) awaitNotice(text string) {
	b.t.Helper()
	b.await("notice.innerText.includes(" + js(text) + ")")
}

// recordNotices is a script for open. It lets awaitPastNotice see what a poll could miss.
const recordNotices = `globalThis.notices = new Set();
	new MutationObserver(() => notices.add(document.getElementById("notice")?.textContent)).observe(document, {subtree: true, childList: true})`

func (b *tab) awaitPastNotice(text string) {
	b.t.Helper()
	b.await("[...notices].join().includes(" + js(text) + ")")
	evaluate[chromedp.Void](b, "notices.clear()")
}

func (b *tab) awaitList(names ...string) {
	b.t.Helper()
	b.await(`JSON.stringify([...broadcasts.children].map(item => item.textContent).sort()) === JSON.stringify((` + js(names) + ` ?? []).sort())`)
}

const (
	decodedFrames = "video.getVideoPlaybackQuality().totalVideoFrames"
	decodedAudio  = "video.webkitAudioDecodedByteCount"
)

// awaitGrowth waits until a counter has been seen to grow several times. It may start again from zero.
func (b *tab) awaitGrowth(counter string) {
	b.t.Helper()
	evaluate[chromedp.Void](b, "globalThis.growth = {last: Infinity, times: 0}")
	b.await(fmt.Sprintf("(growth.times += (%[1]s) > growth.last, growth.last = (%[1]s), growth.times >= 5)", counter))
}

// awaitPlaying waits for frames to be decoded and the clock to run, with nothing over the picture.
func (b *tab) awaitPlaying() {
	b.t.Helper()
	b.await(`stage.dataset.mood === "playing"`)
	b.awaitGrowth(decodedFrames)
	b.awaitGrowth("video.currentTime")
}

// screenshot saves the page wide and light, and narrow and dark, if pictures are wanted.
func (b *tab) screenshot(name string) {
	b.t.Helper()
	dir := os.Getenv("SCREENSHOTS")
	if dir == "" {
		return
	}
	for scheme, width := range map[string]int64{"light": 1280, "dark": 390} {
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
		})
		must(b.t, err)
		b.do(chromedp.EmulateViewport(width, 700))
		png, err := act(b, chromedp.CaptureScreenshot())
		must(b.t, err)
		file := strings.ReplaceAll(b.t.Name(), "/", "-") + "-" + name + "-" + scheme + ".png"
		must(b.t, os.WriteFile(filepath.Join(dir, file), png, 0o600))
	}
}
