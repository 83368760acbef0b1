package wire

// MaxPropertiesSize bounds an object's properties, which must be held whole.
const MaxPropertiesSize = 64 << 10

// A Status says what an [Object] stands for.
type Status uint8

// The statuses. The last two exist only in a fetch, where they end a run of
// objects that are unknown or do not exist.
const (
	Normal     Status = 0x0
	EndOfGroup Status = 0x3
	EndOfTrack Status = 0x4
	EndOfGap   Status = 0xfe
	Unknown    Status = 0xff
)

// An Object is all of an object but its payload.
type Object struct {
	Group, Subgroup, ID uint64
	Size                uint64
	Properties          []byte
	Priority            uint8
	// DefaultPriority says that the track's priority replaces Priority.
	DefaultPriority      bool
	Datagram, EndOfGroup bool
	Status               Status
}

// A StreamKind says what a unidirectional stream carries.
type StreamKind uint8

// The kinds of stream.
const (
	ControlStream StreamKind = iota + 1
	SubgroupStream
	FetchStream
	PaddingStream
)

// A Stream is the header of a unidirectional stream, and what the encoding of
// its next object depends on.
type Stream struct {
	Kind StreamKind

	// Request and Descending belong to a fetch. The order is not in the
	// header: the caller sets it from the request.
	Request    uint64
	Descending bool

	// The rest of the header belongs to a subgroup, whose ID may be known only
	// from its first object.
	Alias, Group, Subgroup    uint64
	Priority                  uint8
	DefaultPriority           bool
	EndOfGroup, FirstObject   bool
	NoProperties, idFromFirst bool

	// The previous object has this ID, and in a fetch it also sets Group,
	// Subgroup and Priority, unless it only ended a gap.
	id                   uint64
	started, hasSubgroup bool
	hasPriority          bool
}
