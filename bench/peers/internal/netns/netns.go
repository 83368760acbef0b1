//go:build linux

// Package netns makes network namespaces without a name. Such a namespace goes,
// with its links, when the last process or descriptor in it does, however the
// program ends. The package imports only the standard library.
package netns

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
)

// Own gives a process a new namespace, and ends it with its parent.
func Own() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL}
}

// Within calls f in a new namespace. The devices that f's own goroutine opens and
// the processes that it starts belong there, and keep the namespace alive.
//
// It ends one of the program's threads, and with it any process that this thread
// once started with [Own]. So a program uses only one of the two.
func Within(f func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // for good, so that the thread ends with the goroutine
		if err := syscall.Unshare(syscall.CLONE_NEWNET); err != nil {
			done <- os.NewSyscallError("unshare", err)
			return
		}
		done <- f()
	}()
	return <-done
}

// Check returns nil if this process can make and set up namespaces.
func Check() error {
	probe := exec.Command("ip", "link", "set", "lo", "up")
	probe.SysProcAttr = Own()
	if err := probe.Run(); err != nil {
		return fmt.Errorf("network namespaces need root and iproute2: %w", err)
	}
	return nil
}

// Run runs commands whose words need no quotes, until one fails.
func Run(commands ...string) error {
	for _, command := range commands {
		words := strings.Fields(command)
		if output, err := exec.Command(words[0], words[1:]...).CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w: %s", command, err, output)
		}
	}
	return nil
}

// Set changes a setting of the caller's namespace, named as under /proc/sys/net.
func Set(name, value string) error {
	return os.WriteFile("/proc/sys/net/"+name, []byte(value), 0o600)
}

// The main thread never ends, and /proc/self/net shows its namespace. Locked to
// the main goroutine, it is never the one that Within takes.
func init() { runtime.LockOSThread() }
