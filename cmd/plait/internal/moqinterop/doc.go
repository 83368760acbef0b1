// Package moqinterop is a test client for the MoQT interop runner: its cases,
// and its report in TAP version 14.
// https://github.com/englishm/moq-interop-runner/blob/main/docs/TEST-CLIENT-INTERFACE.md
//
// The package may import moqt and transport.
package moqinterop
