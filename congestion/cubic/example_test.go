package cubic_test

import (
	"fmt"

	"github.com/plait-quic/plait/congestion"
	"github.com/plait-quic/plait/congestion/cubic"
	"github.com/plait-quic/plait/congestion/leocc"
)

// A factory, as for transport.Config.Controller, may choose for each path.
func ExampleNew() {
	var choose congestion.Factory = func(path *congestion.Path) congestion.Controller {
		if path.Labels["link_type"] == "satellite" {
			return leocc.New(path)
		}
		return cubic.New(path)
	}
	fmt.Println(choose(&congestion.Path{MSS: 1200}).Window())
	// Output: 12000
}
