package vegas

import (
	"bytes"
	"os"
	"testing"
)

func TestTutorialShowsThisCode(t *testing.T) {
	code, err := os.ReadFile("vegas.go")
	if err != nil {
		t.Fatal(err)
	}
	page, err := os.ReadFile("../../docs/controllers.md")
	if os.IsNotExist(err) {
		t.Skip("this copy is outside Plait's repository")
	}
	if !bytes.Contains(page, code) {
		t.Errorf("docs/controllers.md does not show vegas.go as it is (read error: %v)", err)
	}
}
