package perf

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/plait-quic/plait/packet"
)

// ALPN names the protocol in the TLS handshake.
const ALPN = "perf"

// A Stream is a bidirectional stream of any QUIC stack, so that stacks can be
// compared under one application.
type Stream interface {
	io.ReadWriter
	CloseWrite() error
}

// Request is the client's side of one stream. It returns once it has read the
// whole answer, which also proves that the upload has arrived.
func Request(s Stream, download, upload int64) error {
	if download < 0 || upload < 0 {
		return fmt.Errorf("negative size %d", min(download, upload))
	}
	if _, err := s.Write(binary.BigEndian.AppendUint64(nil, uint64(download))); err != nil {
		return fmt.Errorf("request: %w", err)
	}
	if err := produce(s, upload); err != nil {
		return fmt.Errorf("upload: %w", err)
	}
	switch got, err := consume(s, download); {
	case err != nil:
		return fmt.Errorf("download, after %d of %d bytes: %w", got, download, err)
	case got < download:
		return fmt.Errorf("the server sent %d of %d bytes", got, download)
	case got > download:
		return fmt.Errorf("the server sent more than %d bytes", download)
	}
	return nil
}

// Respond is the server's side of one stream.
func Respond(s Stream) error {
	var header [8]byte
	if _, err := io.ReadFull(s, header[:]); err != nil {
		return fmt.Errorf("request: %w", err)
	}
	size := binary.BigEndian.Uint64(header[:])
	if size > packet.MaxVarint {
		return fmt.Errorf("request for %d bytes, which no stream can carry", size)
	}
	if _, err := consume(s, packet.MaxVarint); err != nil {
		return fmt.Errorf("upload: %w", err)
	}
	if err := produce(s, int64(size)); err != nil {
		return fmt.Errorf("download: %w", err)
	}
	return nil
}

var (
	zeros       [256 << 10]byte
	readBuffers = sync.Pool{New: func() any { return new([64 << 10]byte) }}
)

// produce and consume copy each byte with Write and Read, as an application
// with real data must.
func produce(s Stream, size int64) error {
	for size > 0 {
		n, err := s.Write(zeros[:min(size, int64(len(zeros)))])
		if err != nil {
			return err
		}
		size -= int64(n)
	}
	return s.CloseWrite()
}

// consume reads to the end of s, or until it has more than limit.
func consume(s Stream, limit int64) (total int64, err error) {
	buf := readBuffers.Get().(*[64 << 10]byte)
	defer readBuffers.Put(buf)
	for err == nil && total <= limit {
		var n int
		n, err = s.Read(buf[:])
		total += int64(n)
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return total, err
}
