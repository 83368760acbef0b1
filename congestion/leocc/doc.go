// Package leocc is LeoCC (Lai et al., SIGCOMM 2025), a controller for
// low-earth-orbit satellite links, registered as "leocc".
//
// It is BBRv1 with two additions. When the link is reconfigured, it drains its
// queue, forgets the old bandwidth and round trip, and starts up again. And
// while the round trip shows a queue, it follows a moderate, Kalman-filtered
// bandwidth instead of the aggressive maximum. Random loss does not slow it.
//
// It departs from the published algorithm:
//   - Reconfigurations are seen in band, as gaps in the acknowledgments, instead
//     of through ICMP. Those round trips include the flow's own queue, so the
//     band of normal round trips has a fixed width.
//   - The spacing of a burst's acknowledgments is a bandwidth sample, and rounds
//     that the application limits neither age nor lower an estimate.
//   - After a recent lull of the application's, neither draining nor loss
//     recovery cuts the window to a fraction of the pipe.
//   - The new minimum round trip is the lowest seen while draining, not the last.
//   - An ECN mark starts a recovery, as a loss does.
//
// Of Plait's packages it imports only congestion and its internals.
package leocc
