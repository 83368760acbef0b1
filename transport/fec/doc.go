// Package fec is a systematic Reed-Solomon erasure code for datagrams, and the
// rule for how much of it a set of paths needs.
//
// A sender gathers source symbols in a [Block], sends each as it is, and follows
// them with repair symbols. Any k symbols of a block with k sources restore all
// of them. A [Decoder] passes source symbols on at once, and the missing ones as
// soon as it can. An [Estimator] follows the loss of the paths in use, and
// [Parity] turns that into a number of repair symbols.
//
// The package has no clock and sends nothing: package channel puts it on a
// connection. Of Plait's packages it imports packet and scheduler.
package fec
