package moqt

import "github.com/plait-quic/plait/moqt/internal/wire"

// A Location names an object within its track.
type Location struct{ Group, Object uint64 }

// WholeGroup is the Object of a [Location] that stands for the end of its group.
const WholeGroup = wire.WholeGroup

// Compare orders locations by group, then by object.
func (l Location) Compare(other Location) int { return wire.Location(l).Compare(wire.Location(other)) }

// A Status says what an [Object] stands for. Only a normal object has a
// payload or properties.
type Status uint8

// The statuses.
const (
	StatusNormal Status = 0x0
	// StatusEndOfGroup says that the group has no object with this ID or a higher one.
	StatusEndOfGroup Status = 0x3
	// StatusEndOfTrack says that the track has no object here or later.
	StatusEndOfTrack Status = 0x4
	// StatusUnknown, in a fetch, says that the publisher cannot tell which
	// objects exist after the previous one, up to and including this one.
	StatusUnknown Status = 0xff
)

// An Object is the unit that a track carries, or a piece of one.
type Object struct {
	Group, Subgroup, ID uint64
	// Priority is the publisher's. Lower goes first.
	Priority uint8
	// Datagram says that the object travels as one, outside any subgroup.
	// EndOfGroup says that this datagram is the last object of its group.
	Datagram, EndOfGroup bool
	Status               Status
	Properties           Properties
	// Payload holds the bytes from Offset on, of Size in all. Every piece of an
	// object repeats the fields above. To write a whole object, leave Size and
	// Offset zero.
	Payload      []byte
	Size, Offset int
}

// Location returns the object's group and ID.
func (o *Object) Location() Location { return Location{o.Group, o.ID} }

// Complete reports whether Payload reaches the end of the object.
func (o *Object) Complete() bool { return o.Offset+len(o.Payload) >= o.Size }

// A Subgroup is a run of a group's objects that share a stream.
type Subgroup struct {
	Group, ID uint64
	// Priority is the publisher's. Lower goes first.
	Priority uint8
	// EndOfGroup says that the subgroup's last object is also the group's.
	EndOfGroup bool
	// Resumed says that the stream may lack the subgroup's first objects.
	Resumed bool
}
