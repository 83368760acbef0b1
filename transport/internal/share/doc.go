// Package share divides one path among the classes of a connection. The path's
// controller sets one window, which keeps the connection one fair flow, and a
// [Share] decides which class may use it.
//
// It imports scheduler, and recovery for what the path has in flight.
package share
