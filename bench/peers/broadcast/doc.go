// Package broadcast tests the plait binary end to end, with ffmpeg as the judge:
// a publisher, a relay and a subscriber are three processes, and the subscriber
// has two paths, from 127.0.0.2 and 127.0.0.3.
//
// The tests need Linux, and ffmpeg with libx264, libx265, libvpx, libaom and
// libopus, and ffplay. Without ffmpeg they are skipped, unless the
// environment variable CI is set.
package broadcast
