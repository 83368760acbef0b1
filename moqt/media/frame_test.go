package media

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/plait-quic/plait/moqt/media/internal/container"
)

func TestReferences(t *testing.T) {
	for pattern, want := range map[string][]uint64{ // of objects 1 to 8
		"0":        {0, 1, 2, 3, 4, 5, 6, 7},
		"0,1":      {0, 0, 2, 2, 4, 4, 6, 6},
		"0, 2,1,2": {0, 0, 2, 0, 4, 4, 6, 4},
	} {
		layers, err := ParseLayers(pattern)
		if err != nil {
			t.Fatal(err)
		}
		var got []uint64
		for id := range uint64(8) {
			got = append(got, layers.reference(id+1))
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", pattern, got, want)
		}
	}
	for _, bad := range []string{"", "0,,1", "1,0", "0,-1", "0,8", "L1T3"} {
		if _, err := ParseLayers(bad); err == nil {
			t.Errorf("%q is accepted", bad)
		}
	}
}

func TestMetadata(t *testing.T) {
	for _, tt := range []struct {
		layers Layers
		role   container.Role
		key    bool
		id     uint64
		want   string
	}{
		{nil, container.Video, true, 0, "frame_type=IDR temporal_layer=0 object_id=0"},
		{nil, container.Video, false, 12, "frame_type=P temporal_layer=0 object_id=12 depends_on=11"},
		{Layers{0, 2, 1, 2}, container.Video, false, 10, "frame_type=P temporal_layer=1 object_id=10 depends_on=8"},
		{nil, container.Audio, true, 3, "frame_type=audio object_id=3"},
		{nil, container.Subtitle, true, 3, "object_id=3"},
	} {
		var pairs []string
		for key, value := range tt.layers.metadata(tt.role, tt.key, tt.id).All() {
			pairs = append(pairs, fmt.Sprintf("%s=%s", key, value))
		}
		if got := strings.Join(pairs, " "); got != tt.want {
			t.Errorf("got %q, want %q", got, tt.want)
		}
	}
}

func FuzzParseLayers(f *testing.F) {
	f.Add("0,2,1,2", uint16(7))
	f.Fuzz(func(t *testing.T, pattern string, n uint16) {
		layers, err := ParseLayers(pattern)
		if err != nil {
			return
		}
		id := uint64(n) + 1
		if reference := layers.reference(id); reference >= id || layers.of(reference) > layers.of(id) {
			t.Fatalf("%v: object %d depends on %d", layers, id, reference)
		}
	})
}
