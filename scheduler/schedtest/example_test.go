package schedtest_test

import (
	"testing"

	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/scheduler/schedtest"
)

// A scheduler's own test is one call. The function below would be named TestConformance.
func ExampleRun() {
	_ = func(t *testing.T) { schedtest.Run(t, scheduler.MinRTT) }
}
