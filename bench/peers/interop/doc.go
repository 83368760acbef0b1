// Package interop holds only tests: Plait against other QUIC stacks, and against
// the kernel's own links. docs/interop.md lists them.
//
// It uses Plait's public API, as an application would.
package interop
