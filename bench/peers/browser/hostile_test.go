package browser

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/plait-quic/plait/moqt"
)

const markup = `<img src=x onerror="alert(1)">`

// publishCatalog announces a namespace that has only a catalog, and returns its writer.
func publishCatalog(t *testing.T, c *moqt.Client, namespace moqt.Namespace, catalog string) *moqt.Writer {
	t.Helper()
	w := c.NewWriter(moqt.FullName{Namespace: namespace, Name: "catalog"}, moqt.TrackConfig{})
	must(t, w.Write(t.Context(), moqt.Object{Payload: []byte(catalog)}))
	must(t, c.PublishNamespace(t.Context(), namespace))
	return w
}

func TestNamesStayTextAndTheirLinksLeadToThem(t *testing.T) {
	begin(t)
	r := startRelay(t)
	c := r.dial()
	long := strings.Repeat("long", 1000)
	shownAs := map[string]moqt.Namespace{
		markup:                      {markup},
		"javascript:alert(1)":       {"javascript:alert(1)"},
		"a&token=b#c%41 d":          {"a&token=b#c%41 d"},
		"one/field/..":              {"one/field", ".."},
		"__proto__":                 {"__proto__"},
		`\u{202e}4pm\u{a}\u{0}`:     {"\u202e4pm\n\x00"},
		"not\ufffdUTF-8":            {"not\xffUTF-8"},
		"直播/カメラ/\u0643\u0627\u0645": {"直播", "カメラ", "\u0643\u0627\u0645"},
		long:                        {long},
	}
	names := slices.Sorted(maps.Keys(shownAs))
	for i, name := range names {
		// The page quotes the codec, which tells whose catalog it has.
		publishCatalog(t, c, shownAs[name], fmt.Sprintf(`{"tracks": [{"role": "video", "packaging": "cmaf", "codec": %q}]}`, fmt.Sprint(markup, i)))
	}
	b := open(t, r.page)
	b.awaitList(names...)
	for i, name := range names {
		evaluate[chromedp.Void](b, `[...broadcasts.querySelectorAll("a")].find(a => a.textContent === `+js(name)+`).click()`)
		b.awaitNotice(fmt.Sprintf("This browser cannot play the video (%s%d)", markup, i))
		b.await(`document.getElementById("name").textContent === ` + js(name))
	}
	b.screenshot("names")
	b.do(chromedp.EmulateViewport(320, 600))
	b.await(`document.querySelector("main img") === null && document.documentElement.scrollWidth <= innerWidth`)

	b.do(chromedp.SendKeys("#filter", "PROTO"))
	b.awaitList("__proto__")
}

func TestThePageCanMakeNoMarkupAndReachNoOtherServer(t *testing.T) {
	begin(t)
	r, other := startRelay(t), startRelay(t)
	b := open(t, r.page)
	b.foreign = true
	evaluate[chromedp.Void](b, `globalThis.broken = [];
		addEventListener("securitypolicyviolation", event => broken.push(event.effectiveDirective));
		try { notice.innerHTML = "<b>bold</b>" } catch {}
		void fetch("`+other.page+`certificate.sha256").catch(() => {})`)
	b.await(`broken.sort().join() === "connect-src,require-trusted-types-for"`)
}

func TestWhatCannotBePlayedIsExplained(t *testing.T) {
	begin(t)
	r := startRelay(t)
	c := r.dial()
	b := open(t, r.page, recordNotices)
	const h264Track = `{"name": "video", "role": "video", "packaging": "cmaf", "codec": "avc1.42c00c"`
	for i, fault := range []struct{ catalog, notice string }{
		{markup, "The catalog cannot be read"},
		{`{"tracks": 7}`, "it has no list of tracks"},
		{`{"tracks": [null]}`, "The catalog cannot be read"},
		{`{"tracks": [` + h264Track + `}]}`, "its video track has no initialization data"},
		{`{"tracks": [{"name": "chat"}]}`, "The catalog has no video or audio track"},
		{`{"tracks": [` + h264Track + `, "initData": "AAAACG1vb3Y="}]}`, "The media cannot be decoded"}, // an empty moov
	} {
		namespace := moqt.Namespace{fmt.Sprint(i)}
		c.NewWriter(moqt.FullName{Namespace: namespace, Name: "video"}, moqt.TrackConfig{})
		publishCatalog(t, c, namespace, fault.catalog)
		evaluate[chromedp.Void](b, `location.hash = "watch=`+namespace.String()+`"`)
		b.awaitPastNotice(fault.notice)
	}

	must(t, c.PublishNamespace(t.Context(), moqt.Namespace{"bare"}))
	evaluate[chromedp.Void](b, `location.hash = "watch=bare"`)
	b.awaitPastNotice("This namespace has no catalog")

	r.publish("live/cam", picture+tone+h264+"-c:a alac "+cmaf)
	evaluate[chromedp.Void](b, `location.hash = "`+watchCam+`"`)
	b.awaitPlaying()
	b.await(`remark.innerText === "This browser cannot play the audio (alac)."`)
}
