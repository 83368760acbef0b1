package interop

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"sync"

	"github.com/plait-quic/plait/bench/perf"
)

const (
	kiB = 1 << 10
	miB = 1 << 20

	// filesALPN is HTTP/0.9 with a stream for each request, as the runner uses it.
	filesALPN = "hq-interop"
)

// A file is a name that begins with the size and decides the bytes, so that
// both ends know them.
type file string

func files(sizes ...int) []file {
	names := make([]file, len(sizes))
	for i, size := range sizes {
		names[i] = file(fmt.Sprintf("%d-%d", size, i))
	}
	return names
}

func (f file) content() []byte {
	var size int
	_, _ = fmt.Sscanf(string(f), "%d-", &size) // a damaged name gives a file that is not the one wanted
	b := make([]byte, size)
	_, _ = noise(string(f)).Read(b) // never fails
	return b
}

func noise(seed string) io.Reader { return rand.NewChaCha8(sha256.Sum256([]byte(seed))) }

// serveStreams answers each of c's streams until c ends. The client reports failures.
func serveStreams(ctx context.Context, c conn, respond func(perf.Stream) error) {
	for {
		s, err := c.accept(ctx)
		if err != nil {
			return
		}
		go func() { _ = respond(s) }()
	}
}

func sendFile(s perf.Stream) error {
	request, err := io.ReadAll(s)
	if err != nil {
		return err
	}
	_, err = s.Write(file(bytes.TrimSuffix(bytes.TrimPrefix(request, []byte("GET /")), []byte("\r\n"))).content())
	return errors.Join(err, s.CloseWrite())
}

// download fetches the files at once, as far as the stream limit allows.
func download(ctx context.Context, c conn, files []file) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	defer context.AfterFunc(ctx, func() { c.Close() })()
	var requests sync.WaitGroup
	for _, f := range files {
		s, err := c.open(ctx)
		if err != nil {
			fail(err)
			break
		}
		requests.Go(func() {
			if err := fetch(s, f); err != nil {
				fail(fmt.Errorf("file %.20s: %w", f, err))
			}
		})
	}
	requests.Wait()
	return context.Cause(ctx)
}

func fetch(s perf.Stream, f file) error {
	_, err := fmt.Fprintf(s, "GET /%s\r\n", f)
	if err = errors.Join(err, s.CloseWrite()); err != nil {
		return err
	}
	switch got, err := io.ReadAll(s); {
	case err != nil:
		return fmt.Errorf("after %d bytes: %w", len(got), err)
	case !bytes.Equal(got, f.content()):
		return fmt.Errorf("%d bytes came, and not the right ones", len(got))
	}
	return nil
}
