package browser

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/plait-quic/plait/moqt"
)

// newIssuer makes a key, and returns the file of its public half and a func that issues tokens.
func newIssuer(t *testing.T) (string, func(flags ...string) string) {
	t.Helper()
	key := filepath.Join(t.TempDir(), "issuer.key")
	output(t, plait, "token", "key", key)
	return key + ".pub", func(flags ...string) string {
		return output(t, plait, append([]string{"token", "issue", "--key", key, "--expires", "1h"}, flags...)...)
	}
}

// enterToken pastes into the field, to which the page must have given the focus.
func (b *tab) enterToken(token string) {
	b.t.Helper()
	b.await(`document.activeElement.id === "token"`)
	evaluate[chromedp.Void](b, "document.activeElement.value = "+js(token))
	b.do(chromedp.KeyEvent(kb.Enter))
}

func TestATokenShowsWhatItCovers(t *testing.T) {
	begin(t)
	public, issue := newIssuer(t)
	r := startRelay(t, "--token-key", public)
	studio, viewer := issue("--publish", "/"), issue("--subscribe", "live")
	r.publish("private/cam", camera, "--token", studio).publisher.await("private/cam")
	r.publish("live/cam", camera, "--token", studio)

	b := open(t, r.page+watchCam+"&token="+viewer)
	b.awaitPlaying()
	b.awaitList("live/cam")
	if address := evaluate[string](b, "location.href"); address != r.page+watchCam {
		t.Errorf("the address is %s", address)
	}
	b.do(chromedp.Reload())
	b.awaitPlaying()
	evaluate[chromedp.Void](b, `location.hash = "watch=private/cam"`)
	b.awaitNotice("The token does not cover this broadcast")

	requests := evaluate[string](b, "performance.getEntriesByType('resource').map(entry => entry.name).join()")
	if signature := viewer[strings.LastIndex(viewer, ".")+1:]; strings.Contains(requests+r.log(), signature) {
		t.Errorf("the token is in a request or the relay's log: %s", requests)
	}
}

func TestARefusedTokenIsExplained(t *testing.T) {
	begin(t)
	public, issue := newIssuer(t)
	_, forge := newIssuer(t)
	b := open(t, startRelay(t, "--token-key", public).page)
	b.awaitNotice("This relay needs a token")
	b.screenshot("missing")
	b.enterToken(forge("--subscribe", "live"))
	b.awaitNotice("The relay refused the token")
	b.enterToken("password")
	b.awaitNotice("That is not a token")
	b.enterToken(issue("--subscribe", "live", "--expires", "2s")) // it ends before or during its session
	b.awaitNotice("The token has expired")
	b.enterToken(" " + issue("--subscribe", "live") + " ")
	b.awaitNotice("Choose a broadcast")
}

func TestAViewerGetsInOnceAFullRelayHasRoom(t *testing.T) {
	begin(t)
	config := filepath.Join(t.TempDir(), "relay.toml")
	must(t, os.WriteFile(config, []byte("limits.sessions = 1"), 0o600))
	r := startRelay(t, "--config", config)
	other := r.dial()
	must(t, other.PublishNamespace(t.Context(), moqt.Namespace{"first"})) // so the relay has counted it
	b := open(t, r.page, recordNotices)
	b.awaitPastNotice("the relay may be full")
	other.Close()
	b.awaitNotice("Choose a broadcast")
}

func TestWhatKeepsABrowserOutIsNamed(t *testing.T) {
	begin(t)
	r := startRelay(t)
	open(t, strings.Replace(r.page, "127.0.0.1", relayName, 1)).awaitNotice("This page is not secure")
	open(t, r.page, "delete globalThis.WebTransport").awaitNotice("This browser has no WebTransport")

	guarded := startRelay(t, "--origin", "https://www.example")
	open(t, guarded.page).awaitNotice("The relay refuses this page's origin")
}
