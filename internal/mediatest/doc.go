// Package mediatest synthesizes media files for tests. Their containers are
// real, and are written without the code under test; their frames are noise.
//
// It imports only the standard library.
package mediatest
