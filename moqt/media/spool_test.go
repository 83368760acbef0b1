package media

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
)

func TestStalledOutputNeverBlocks(t *testing.T) {
	r, w := io.Pipe()
	s := newSpool(w)
	block, accepted := make([]byte, 1<<20), int64(0)
	for ; s.write(block) == nil; accepted += int64(len(block)) {
		if accepted > maxSpooled {
			t.Fatalf("%d bytes are queued", accepted)
		}
	}
	s.close(nil)
	go func() { w.CloseWithError(s.wait()) }()
	if n, err := io.Copy(io.Discard, r); n != accepted || n < maxSpooled || err != nil {
		t.Errorf("%d bytes were accepted and %d written: %v", accepted, n, err)
	}
}

func TestOutputErrorIsReported(t *testing.T) {
	r, w := io.Pipe()
	r.Close()
	s := newSpool(w)
	if err := s.write([]byte("first")); err != nil {
		t.Fatal(err)
	}
	if err, next := s.wait(), s.write(nil); !errors.Is(err, io.ErrClosedPipe) || !errors.Is(next, io.ErrClosedPipe) {
		t.Errorf("got %v, and then %v", err, next)
	}
}

func TestHeaderIsRewritten(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "out"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	s := newSpool(file)
	err = s.write([]byte("old body"))
	s.close([]byte("new"))
	err = errors.Join(err, s.wait())
	if got, _ := os.ReadFile(file.Name()); string(got) != "new body" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}
