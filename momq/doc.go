// Package momq lets a subscriber steer a relay's objects across the paths of
// its connection, as in "Media-over-Multipath-QUIC for Realtime Video
// Applications". The subscriber labels its paths and installs rules. The relay
// matches each object's metadata against them, without knowing what it means,
// and gives the transport the merged actions as a [scheduler.Directive].
//
// A relay adds [Server.Extension] to its sessions, and a subscriber calls
// [Connect]. An [Annotator] lets rules match what only the relay knows.
// docs/momq.md has the rule files, the limits and the wire format.
//
// The package imports moqt, transport and scheduler. It knows no codec, and no
// kind of link outside package leo.
package momq
