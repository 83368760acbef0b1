// Package container splits MP4 and IVF streams into the frames that
// MoQT objects carry, and puts such frames together again.
//
// It reads forwards wherever it can, so that a pipe serves as well as a file.
// Its buffers grow with the bytes that arrive, never with a length that they
// declare.
//
// It imports nothing else of Plait's.
package container
