package moq

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

// plaitEnv names the binary under test. It is set only inside the namespace.
const plaitEnv = "PLAIT_IN_NAMESPACE"

var plait = os.Getenv(plaitEnv)

func TestMain(m *testing.M) {
	var err error
	switch {
	case cmp.Or(os.Getenv("IMQUIC"), os.Getenv("MOQLIVEMOCK"), os.Getenv("LAPS")) == "":
		m.Run() // each test says what it lacks
	case plait == "":
		err = runInNamespace()
	default:
		if err = exec.Command("ip", "link", "set", "lo", "up").Run(); err == nil {
			m.Run()
		}
	}
	if err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
}

// runInNamespace builds plait, and runs the tests again where loopback is all there is.
func runInNamespace() error {
	dir, err := os.MkdirTemp("", "plait")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	binary := filepath.Join(dir, "plait")
	if output, err := exec.Command("go", "-C", "../../..", "build", "-o", binary, "./cmd/plait").CombinedOutput(); err != nil {
		return errors.Join(err, errors.New(string(output)))
	}
	tests := exec.Command(os.Args[0], os.Args[1:]...)
	tests.Env, tests.Stdout, tests.Stderr = append(os.Environ(), plaitEnv+"="+binary), os.Stdout, os.Stderr
	tests.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL}
	if os.Getuid() != 0 {
		tests.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
		tests.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}
		tests.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}}
	}
	return tests.Run()
}

// peer returns a path under what an environment variable names, or skips the test.
func peer(t *testing.T, variable string, below ...string) string {
	t.Helper()
	root := os.Getenv(variable)
	if root == "" {
		t.Skipf("%s is not set; see the package's documentation", variable)
	}
	path, err := filepath.Abs(filepath.Join(append([]string{root}, below...)...))
	if err != nil {
		t.Fatal(err)
	}
	return path
}
