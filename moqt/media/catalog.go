package media

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/plait-quic/plait/moqt/media/internal/container"
)

// The catalog of the MOQT Streaming Format, with CMAF packaging from its extension CMSF.
// https://moq-wg.github.io/msf/draft-ietf-moq-msf.html#name-catalog
const (
	catalogName    = "catalog"
	catalogVersion = `"draft-01"`
	maxCatalogSize = 1 << 20
)

// knownVersions agree on all the fields below.
var knownVersions = []string{catalogVersion, `"draft-00"`, `"1"`, `1`}

type catalog struct {
	Version      json.RawMessage `json:"version"`
	GeneratedAt  int64           `json:"generatedAt,omitempty"`
	IsComplete   bool            `json:"isComplete,omitempty"`
	Tracks       []catalogTrack  `json:"tracks"`
	InitDataList []initData      `json:"initDataList,omitempty"`
}

type catalogTrack struct {
	Namespace     string              `json:"namespace,omitempty"`
	Name          string              `json:"name"`
	Packaging     container.Packaging `json:"packaging"`
	IsLive        bool                `json:"isLive"`
	Role          container.Role      `json:"role,omitempty"`
	RenderGroup   int                 `json:"renderGroup,omitempty"`
	AltGroup      *int                `json:"altGroup,omitempty"`
	Codec         string              `json:"codec,omitempty"`
	MimeType      string              `json:"mimeType,omitempty"`
	Timescale     uint32              `json:"timescale,omitempty"`
	Bitrate       float64             `json:"bitrate,omitempty"`
	Width         uint16              `json:"width,omitempty"`
	Height        uint16              `json:"height,omitempty"`
	SampleRate    uint32              `json:"samplerate,omitempty"`
	ChannelConfig string              `json:"channelConfig,omitempty"`

	// MSF refers to the initialization segment; CMSF and today's players expect it in place.
	InitRef  string `json:"initRef,omitempty"`
	InitData []byte `json:"initData,omitempty"`

	// Groups can overtake each other, so a subscriber that is there from the
	// start must be told which one to wait for.
	FirstGroup *uint64 `json:"plaitFirstGroup,omitempty"`
	IVFHeader  []byte  `json:"plaitIvfHeader,omitempty"`
}

type initData struct {
	ID   string `json:"id"`
	Type string `json:"type"`
	Data string `json:"data"`
}

// newCatalog describes a container's tracks, and names them by role: video, audio, audio2.
func newCatalog(tracks []container.Track, firstGroup uint64) catalog {
	c := catalog{Version: json.RawMessage(catalogVersion)}
	count := make(map[container.Role]int)
	for _, t := range tracks {
		entry := catalogTrack{
			Name: string(t.Role), Packaging: t.Packaging, IsLive: true, Role: t.Role, RenderGroup: 1,
			Codec: t.Codec, Timescale: t.Timescale, Bitrate: float64(t.Bitrate),
			Width: t.Width, Height: t.Height, SampleRate: t.SampleRate, FirstGroup: &firstGroup,
		}
		if count[t.Role]++; count[t.Role] > 1 {
			entry.Name += strconv.Itoa(count[t.Role])
		}
		if t.Channels > 0 {
			entry.ChannelConfig = strconv.Itoa(int(t.Channels))
		}
		if t.Packaging == container.CMAF {
			if entry.MimeType = "application/mp4"; isContinuous(t.Role) {
				entry.MimeType = string(t.Role) + "/mp4"
			}
			entry.InitRef, entry.InitData = entry.Name, t.Header
			c.InitDataList = append(c.InitDataList, initData{ID: entry.Name, Type: "inline", Data: base64.StdEncoding.EncodeToString(t.Header)})
		} else {
			entry.IVFHeader = t.Header
		}
		c.Tracks = append(c.Tracks, entry)
	}
	return c
}

// finalCatalog tells players that the broadcast has ended for good.
func finalCatalog() catalog {
	return catalog{Version: json.RawMessage(catalogVersion), IsComplete: true, Tracks: []catalogTrack{}}
}

// isContinuous reports whether a track of this role has frames all the time.
func isContinuous(role container.Role) bool {
	return role == container.Video || role == container.Audio
}

func (c catalog) encode() []byte {
	b, _ := json.Marshal(c) // it has no value that JSON lacks
	return b
}

var (
	errBroadcastEnded = errors.New("the broadcast has ended")
	errNoTracksYet    = errors.New("it lists no track yet")
)

// parseCatalog returns the tracks that one container can hold: those packaged
// like the first that is supported, and of alternatives the first.
func parseCatalog(data []byte) ([]catalogTrack, error) {
	if len(data) > maxCatalogSize {
		return nil, fmt.Errorf("it is over the limit of %d MiB", maxCatalogSize>>20)
	}
	var c catalog
	if err := json.Unmarshal(data, &c); err != nil {
		return nil, err
	}
	if !slices.Contains(knownVersions, string(c.Version)) {
		return nil, fmt.Errorf("its version, %.40s, is unknown", c.Version)
	}
	var chosen []catalogTrack
	for _, t := range c.Tracks {
		if t.Packaging != container.CMAF && t.Packaging != container.LOC || slices.ContainsFunc(chosen, t.excludes) {
			continue
		}
		if len(chosen) == container.MaxTracks {
			return nil, fmt.Errorf("it has over %d tracks", container.MaxTracks)
		}
		i := slices.IndexFunc(c.InitDataList, func(d initData) bool { return d.ID == t.InitRef && d.Type == "inline" })
		if i >= 0 {
			var err error
			if t.InitData, err = base64.StdEncoding.DecodeString(c.InitDataList[i].Data); err != nil {
				return nil, fmt.Errorf("the initialization data of %.40q: %w", t.Name, err)
			}
		}
		chosen = append(chosen, t)
	}
	switch {
	case len(chosen) > 0:
		return chosen, nil
	case c.IsComplete:
		return nil, errBroadcastEnded
	case len(c.Tracks) == 0:
		return nil, errNoTracksYet
	default:
		return nil, errors.New("it has no CMAF or LOC track")
	}
}

// excludes reports whether two tracks cannot be written together.
func (t catalogTrack) excludes(other catalogTrack) bool {
	return t.Packaging != other.Packaging || t.Name == other.Name && t.Namespace == other.Namespace ||
		t.AltGroup != nil && other.AltGroup != nil && *t.AltGroup == *other.AltGroup
}

// describe returns what a muxer needs to know.
func (t catalogTrack) describe() container.Track {
	track := container.Track{Packaging: t.Packaging, Role: t.Role, Codec: t.Codec, Timescale: t.Timescale, Width: t.Width, Height: t.Height, Header: t.InitData}
	if t.Packaging == container.LOC {
		track.Header = t.IVFHeader
		if track.Timescale == 0 {
			track.Timescale = 1_000_000 // LOC's timestamps are in microseconds unless it says otherwise
		}
	}
	return track
}
