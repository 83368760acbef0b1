// Package bbr is BBRv3 as draft-ietf-ccwg-bbr-06 defines it, registered as "bbr3".
//
// It adds three things for applications that send in bursts:
//   - The spacing of a burst's acknowledgments is a bandwidth sample.
//   - An application-limited flight's losses are weighed against the whole
//     bandwidth-delay product, not against the flight.
//   - A recent lull of the application's stands in for ProbeRTT.
//
// The draft leaves the response to ECN open. Here a mark counts as a lost packet
// that cannot be undone. docs/controllers.md lists the smaller departures.
//
// Of Plait's packages it imports only congestion and its internals.
package bbr
