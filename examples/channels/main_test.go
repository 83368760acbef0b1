package main

import (
	"strings"
	"testing"
)

func TestEveryFeedIsReported(t *testing.T) {
	var out strings.Builder
	if err := run(t.Context(), &out); err != nil {
		t.Fatal(err)
	}
	if got := out.String(); strings.Count(got, "\n") != len(feeds) || !strings.Contains(got, `"firmware" (rateless): 4 messages, 400000 bytes`) {
		t.Error(got)
	}
}
