// Package lab compares congestion controllers, schedulers and rule sets on the
// networks that scenario files describe. [Run] runs the real stack in virtual
// time, and [Emulate] runs the same flows on loopback sockets.
//
// Controllers and schedulers are found by name, so a program that calls
// congestion.Register or scheduler.Register can set its own beside the built-in
// ones: add a [Config] that names it, or name it in a file.
//
// The package may import any other of Plait's. docs/lab.md describes the file
// format and the figures.
package lab
