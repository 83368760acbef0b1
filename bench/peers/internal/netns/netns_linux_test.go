package netns

import (
	"os/exec"
	"testing"
)

// Linux sends the signal of a parent's death when the thread that forked ends.
func TestCheckEndsNoChild(t *testing.T) {
	if err := Check(); err != nil {
		t.Skip(err)
	}
	for range 20 {
		child := exec.CommandContext(t.Context(), "cat")
		child.SysProcAttr = Own()
		input, err := child.StdinPipe()
		if err != nil {
			t.Fatal(err)
		}
		if err := child.Start(); err != nil {
			t.Fatal(err)
		}
		if err := Check(); err != nil {
			t.Error(err)
		}
		input.Close()
		if err := child.Wait(); err != nil {
			t.Fatal(err)
		}
	}
}
