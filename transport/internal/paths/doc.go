// Package paths keeps the paths of a connection: their IDs and connection IDs,
// the addresses that each is validated on, their health and their end. It
// implements path management of RFC 9000 and of the multipath extension, where a
// connection without the extension is the case of one path.
//
// It decides which frames are owed, and leaves packets to the engine.
package paths
