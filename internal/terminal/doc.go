// Package terminal draws live figures in place, below a program's log.
//
// It imports nothing else of Plait's.
package terminal
