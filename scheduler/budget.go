package scheduler

// Budget returns the interleaving budget of a message of size bytes on a path
// that carries window bytes in a round: the room left over in its last round,
// which other data can fill without adding one. It is equation 1 of
// "Media-over-Multipath-QUIC for Realtime Video Applications".
//
// A later message of the same [Order.Track] overtakes a message that is larger
// than the conservative window only while there is budget, and never if that
// would take one more round of the congestion window.
func Budget(size, window int) int {
	if window <= 0 {
		return 0
	}
	return (window - size%window) % window
}
