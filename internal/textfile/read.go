package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The most that a file may hold.
const (
	MaxSize      Size = 1 << 20
	MaxTraceSize Size = 64 << 20
)

// Read returns the [Text] of the named file, which may hold up to limit bytes.
func Read(name string, limit Size) ([]byte, error) {
	data, err := readAtMost(name, limit+1)
	if err != nil {
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			err = pathErr.Err
		}
		return nil, &Error{File: name, Err: err}
	}
	return Text(name, data, limit)
}

func readAtMost(name string, limit Size) ([]byte, error) {
	f, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, int64(limit)))
}

// Text turns a file's bytes into UTF-8 without a byte order mark, with lines
// that end in "\n". The name is for errors.
func Text(name string, data []byte, limit Size) ([]byte, error) {
	if Size(len(data)) > limit {
		return nil, &Error{File: name, Err: fmt.Errorf("larger than the limit of %v", limit)}
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, &Error{File: name, Err: err}
	}
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	number := 0
	for line := range bytes.Lines(text) {
		number++
		if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return nil, &Error{File: name, Line: number, Err: errors.New("not text in a known encoding: save the file as UTF-8")}
		}
	}
	return text, nil
}
