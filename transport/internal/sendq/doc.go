// Package sendq orders everything that a connection has to send, so that the
// next bytes are found in logarithmic time however many streams wait.
//
// An entry that waits for a path's window, or for flow-control credit, is
// parked in that [Lane], out of the way of those that could go. Only the head of
// each lane is reconsidered, or of each class in it.
package sendq
