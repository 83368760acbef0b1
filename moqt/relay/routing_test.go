package relay

import (
	"reflect"
	"slices"
	"testing"

	"github.com/plait-quic/plait/moqt"
)

func FuzzParseRoute(f *testing.F) {
	f.Add(appendRoute(nil, &route{}))
	f.Add(appendRoute(nil, &route{name: moqt.FullName{Namespace: moqt.Namespace{"a", "b"}, Name: "c"}, track: true, listed: true, path: []uint64{1 << 63, 0}}))
	f.Add([]byte{0, 1, 0, 0, 0}) // an empty field, which would pass for a track's key
	f.Fuzz(func(t *testing.T, body []byte) {
		r, err := parseRoute(body)
		if err != nil {
			return
		}
		again, err := parseRoute(appendRoute(nil, r))
		if err != nil || !reflect.DeepEqual(r, again) || len(r.path) > maxHops || slices.Contains(r.name.Namespace, "") {
			t.Errorf("%+v comes back as %+v, %v", r, again, err)
		}
	})
}
