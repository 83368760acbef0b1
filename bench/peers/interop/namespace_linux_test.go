package interop

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

// ownNetwork gives a process a network namespace without a name. That goes,
// with its links, when the process does, however the test ends.
func ownNetwork() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL}
}

// whyNoNamespaces returns nil if this process can make and set up namespaces.
func whyNoNamespaces() error {
	if _, err := exec.LookPath("tc"); err != nil {
		return err
	}
	probe := exec.Command("ip", "link", "set", "lo", "up")
	probe.SysProcAttr = ownNetwork()
	return probe.Run()
}

// inNamespace is inChild for a process that has only a loopback interface.
func inNamespace(t *testing.T) bool {
	t.Helper()
	if os.Getenv(childEnv) == "" {
		if err := whyNoNamespaces(); err != nil {
			t.Skipf("network namespaces need root and iproute2: %v", err)
		}
	}
	if !inChild(t, ownNetwork()) {
		return false
	}
	if err := run("ip link set lo up"); err != nil {
		t.Fatal(err)
	}
	return true
}

// run runs a command whose words need no quotes.
func run(command string) error {
	words := strings.Fields(command)
	if output, err := exec.Command(words[0], words[1:]...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", command, err, output)
	}
	return nil
}
