// Package media carries MP4 and IVF streams over MoQT.
//
// A [Publisher] plays a [Source] as one track for each of the container's,
// described by an MSF catalog. A frame is an object and a keyframe begins a
// group. Each object has the metadata frame_type, temporal_layer, object_id and
// depends_on, which is all that a relay needs to schedule it. A [Subscriber]
// puts the frames back in decode order and writes the publisher's container.
//
// Either can outlast its session: see [Publisher.Announce] and [Subscriber.Resubscribe].
//
// Both run on a transport loop, which they never block, so they work alike on
// sockets and in virtual time.
//
// It may import moqt and transport, and not momq.
package media
