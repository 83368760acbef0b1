package thrifty

import (
	"bytes"
	"os"
	"testing"
)

func TestTutorialShowsThisCode(t *testing.T) {
	code, err := os.ReadFile("thrifty.go")
	if err != nil {
		t.Fatal(err)
	}
	page, err := os.ReadFile("../../docs/schedulers.md")
	if os.IsNotExist(err) {
		t.Skip("this copy is outside Plait's repository")
	}
	if !bytes.Contains(page, code) {
		t.Errorf("docs/schedulers.md does not show thrifty.go as it is (read error: %v)", err)
	}
}
