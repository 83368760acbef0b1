package interop

import (
	"bytes"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

// childEnv marks a process that runs one test for its parent.
const childEnv = "PLAIT_INTEROP_CHILD"

// inChild reports whether this is the process to do the test in. If not, it has
// run the test in one with the given attributes and environment.
func inChild(t *testing.T, attributes *syscall.SysProcAttr, env ...string) bool {
	t.Helper()
	if os.Getenv(childEnv) == t.Name() {
		return true
	}
	pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.timeout=2m", "-test.run="+pattern)
	cmd.Env, cmd.SysProcAttr = append(append(os.Environ(), env...), childEnv+"="+t.Name()), attributes
	output, err := cmd.CombinedOutput()
	// Without the margin, tools would take the child's verdicts for this process's.
	t.Log(strings.ReplaceAll("\n"+strings.TrimSpace(string(output)), "\n", "\n| "))
	if err != nil || !bytes.Contains(output, []byte("--- PASS: "+t.Name()+" ")) {
		t.Fatalf("the child process did not pass: %v", err)
	}
	return false
}
