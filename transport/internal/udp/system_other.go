//go:build !linux && !darwin && !windows

package udp

import "errors"

func forbidFragments(uintptr, source) error { return errors.ErrUnsupported }
