package leo_test

import (
	"fmt"
	"time"

	"github.com/plait-quic/plait/momq"
	"github.com/plait-quic/plait/momq/leo"
)

// A relay gives each MoMQ session a marker, and rules then match leo_state=reconf.
func ExampleMarker() {
	_, err := momq.NewServer(&momq.ServerConfig{
		Annotators: []momq.AnnotatorFactory{leo.Marker(leo.Starlink())},
		Rules: []momq.Rule{{
			Match:   []momq.Match{momq.Equals("leo_state", "reconf")},
			Actions: []momq.Action{momq.Prefer("link_type", "cellular")},
		}},
	})
	fmt.Println(err)
	// Output: <nil>
}

func ExampleSchedule_InZone() {
	noon := time.Date(2030, time.March, 1, 12, 0, 0, 0, time.UTC)
	for _, after := range []time.Duration{11 * time.Second, 11950 * time.Millisecond, 27 * time.Second} {
		fmt.Println(after, leo.Starlink().InZone(noon.Add(after)))
	}
	// Output:
	// 11s false
	// 11.95s true
	// 27s true
}
