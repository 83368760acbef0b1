// Package copa is the controller of "Copa: Practical Delay-Based Congestion
// Control for the Internet" (Arun and Balakrishnan, NSDI 2018), with its
// competitive mode, registered as "copa".
//
// It departs from the paper, which assumes a busy sender and an ACK per packet:
//   - The window stands still while the application does not fill it.
//   - The packets that one ACK covers leave as a burst, and the queue that this
//     builds is not held against the flow.
//   - A queue of two packets, at the best rate seen, counts as nearly empty.
//   - A falling window loses its velocity once it is no larger than the pipe.
//   - A window that stays full is halved for one round every nine seconds. Otherwise
//     a standing queue that has once got into RTTmin stays there.
//   - Persistent congestion restarts slow start, and an ECN mark counts as a loss.
//
// Of Plait's packages it imports only congestion.
package copa
