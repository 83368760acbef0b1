package interop

import (
	"os"
	"os/exec"
	"testing"

	"github.com/plait-quic/plait/bench/peers/internal/netns"
)

// whyNoNamespaces returns nil if this process can make namespaces, and shape their links.
func whyNoNamespaces() error {
	if _, err := exec.LookPath("tc"); err != nil {
		return err
	}
	return netns.Check()
}

// inNamespace is inChild for a process that has only a loopback interface.
func inNamespace(t *testing.T) bool {
	t.Helper()
	if os.Getenv(childEnv) == "" {
		if err := whyNoNamespaces(); err != nil {
			t.Skip(err)
		}
	}
	if !inChild(t, netns.Own()) {
		return false
	}
	if err := netns.Run("ip link set lo up"); err != nil {
		t.Fatal(err)
	}
	return true
}
