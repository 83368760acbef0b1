package moqinterop_test

import (
	"fmt"

	"github.com/plait-quic/plait/bench/moqinterop"
)

func ExampleCases() {
	for _, name := range moqinterop.Cases() {
		fmt.Println(name)
	}
	// Output:
	// setup-only
	// announce-only
	// publish-namespace-done
	// subscribe-error
	// announce-subscribe
	// subscribe-before-announce
}
