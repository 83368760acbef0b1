package main

import (
	"bytes"
	"os"
	"testing"
)

func Example() {
	main()
	// Output: delivered on path 1
}

func TestTheREADMEShowsThisProgram(t *testing.T) {
	program, err := os.ReadFile("main.go")
	if err != nil {
		t.Fatal(err)
	}
	readme, err := os.ReadFile("../../README.md")
	if err != nil {
		t.Fatal(err)
	}
	if _, program, _ = bytes.Cut(program, []byte("\n")); !bytes.Contains(readme, program) {
		t.Error("README.md differs from main.go")
	}
}
