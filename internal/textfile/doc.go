// Package textfile reads the files that users write: rules, scenarios,
// configuration and profiles. It takes them as editors save them, and reports
// whatever is wrong with one as an [*Error] of one line.
//
// The package imports nothing else of Plait's.
package textfile
