package main

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"runtime"
	"syscall"

	"golang.org/x/term"
)

// interruptibly calls a function that a silent pipe can block for ever, and
// leaves it behind if ctx ends first.
func interruptibly[T any](ctx context.Context, call func() (T, error)) (T, error) {
	var (
		value, none T
		err         error
	)
	returned := make(chan struct{})
	go func() {
		defer close(returned)
		value, err = call()
	}()
	select {
	case <-returned:
		return value, err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

// isTerminal is for a command's standard streams.
func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// readerHasLeft reports whether a write failed because the other end of a pipe was closed.
func readerHasLeft(err error) bool {
	const windowsBrokenPipe, windowsNoData = syscall.Errno(109), syscall.Errno(232)
	if runtime.GOOS == "windows" {
		return errors.Is(err, windowsBrokenPipe) || errors.Is(err, windowsNoData)
	}
	return errors.Is(err, syscall.EPIPE)
}

// An outputFile// An outputFile replaces what a file held only once there is something to write,
// so that a command that fails early costs no recording and leaves no empty one.
type outputFile struct {
	file             *os.File
	created, written bool
}

func openOutput(name string) (*outputFile, error) {
	_, err := os.Lstat(name)
	created := errors.Is(err, fs.ErrNotExist)
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return nil, err
	}
	return &outputFile{file: file, created: created}, nil
}

func (o *outputFile) Write(p []byte) (int, error) {
	if !o.written {
		if info, err := o.file.Stat(); err == nil && info.Mode().IsRegular() {
			if err := o.file.Truncate(0); err != nil {
				return 0, err
			}
		}
		o.written = true
	}
	return o.file.Write(p)
}

func (o *outputFile) WriteAt(p []byte, offset int64) (int, error) { return o.file.WriteAt(p, offset) }

func (o *outputFile) Close() error {
	if err := o.file.Close(); err != nil || o.written || !o.created {
		return err
	}
	return os.Remove(o.file.Name())
}
