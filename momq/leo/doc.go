// Package leo is MoMQ's add-on for low-orbit satellite links, which reconfigure
// on a fixed schedule and deliver nothing for some tens of milliseconds when
// they do. Its marker lets rules steer around those moments.
//
// The package imports momq and what momq may.
package leo
