package media

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/plait-quic/plait/moqt/media/internal/container"
)

func TestCatalogFields(t *testing.T) {
	audio := container.Track{Packaging: container.CMAF, Role: container.Audio, Codec: "opus", Timescale: 48000, SampleRate: 48000, Channels: 2, Bitrate: 64000, Header: []byte("init")}
	got := newCatalog([]container.Track{audio}, 7).encode()
	want := `{"version":"draft-01","tracks":[{"name":"audio","packaging":"cmaf","isLive":true,"role":"audio","renderGroup":1,` +
		`"codec":"opus","mimeType":"audio/mp4","timescale":48000,"bitrate":64000,"samplerate":48000,"channelConfig":"2",` +
		`"initRef":"audio","initData":"aW5pdA==","plaitFirstGroup":7}],"initDataList":[{"id":"audio","type":"inline","data":"aW5pdA=="}]}`
	if string(got) != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	tracks, err := parseCatalog(newCatalog([]container.Track{audio, audio}, 7).encode())
	if err != nil || len(tracks) != 2 || tracks[1].Name != "audio2" || !bytes.Equal(tracks[1].describe().Header, audio.Header) {
		t.Errorf("read back as %+v, %v", tracks, err)
	}
}

const otherCatalog = `{"version": 1, "unknown": [], "tracks": [
	{"name": "events", "packaging": "eventtimeline"},
	{"name": "hd", "packaging": "cmaf", "altGroup": 0, "initRef": "v"},
	{"name": "sd", "packaging": "cmaf", "altGroup": 0},
	{"name": "raw", "packaging": "loc"},
	{"name": "sound", "packaging": "cmaf", "altGroup": 1, "initData": "YQ=="}],
	"initDataList": [{"id": "v", "type": "inline", "data": "dg=="}]}`

func TestAnotherPublishersCatalog(t *testing.T) {
	tracks, err := parseCatalog([]byte(otherCatalog))
	var got []string
	for _, track := range tracks {
		got = append(got, track.Name+":"+string(track.InitData))
	}
	if want := []string{"hd:v", "sound:a"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}

func TestBadCatalogs(t *testing.T) {
	many := newCatalog(slices.Repeat([]container.Track{{Packaging: container.CMAF}}, container.MaxTracks+1), 0)
	for catalog, want := range map[string]string{
		`<html>`:                                      "invalid character",
		`{"version": "2", "tracks": []}`:              "version",
		`{"version": 1, "tracks": []}`:                "no track yet",
		`{"version": 1, "tracks": [{"name": "a"}]}`:   "no CMAF or LOC track",
		string(finalCatalog().encode()):               "has ended",
		string(many.encode()):                         "over 32 tracks",
		strings.Repeat(" ", maxCatalogSize+1):         "limit",
		strings.Replace(otherCatalog, "dg==", "?", 1): `"hd"`,
	} {
		if _, err := parseCatalog([]byte(catalog)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %v, want %q", catalog, err, want)
		}
	}
}

func FuzzCatalog(f *testing.F) {
	f.Add([]byte(otherCatalog))
	f.Add([]byte(`{"version":"draft-01","tracks":[{"name":"v","packaging":"loc","codec":"vp8"}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		entries, err := parseCatalog(data)
		if err != nil {
			return
		}
		if len(entries) == 0 || len(entries) > container.MaxTracks {
			t.Fatalf("%d tracks", len(entries))
		}
		var tracks []container.Track
		for _, entry := range entries {
			tracks = append(tracks, entry.describe())
		}
		if m, err := container.NewMuxer(tracks); err == nil && len(m.Header()) == 0 {
			t.Fatal("no header")
		}
	})
}
