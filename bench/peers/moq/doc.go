// Package moq tests Plait against other implementations of MoQT. Each comes from
// an environment variable, without which its tests are skipped:
//
//	IMQUIC       a directory with imquic's moq-interop-test, moq-pub and moq-sub
//	MOQLIVEMOCK  a directory with moqlivemock's mlmtest, mlmpub and mlmsub, and its assets
//	LAPS         the program lapsRelay
//
// Some of them listen on every address, so the tests run in a network namespace
// of their own, which takes Linux, iproute2 and user namespaces or root.
package moq
