package packet

// PathIDLimit is the largest path ID, which has 32 bits in the nonce.
const PathIDLimit = 1<<32 - 1

// NewConnectionID is a NEW_CONNECTION_ID or a PATH_NEW_CONNECTION_ID frame.
// https://www.rfc-editor.org/rfc/rfc9000#section-19.15
type NewConnectionID struct {
	// Multipath makes it the latter. The former is about path 0.
	Multipath               bool
	Path                    uint64
	Sequence, RetirePriorTo uint64
	ID                      ConnID
	Token                   ResetToken
}

// Append implements [Frame].
func (f *NewConnectionID) Append(b []byte) []byte {
	if f.Multipath {
		b = appendFrame(b, TypePathNewConnectionID, f.Path, f.Sequence, f.RetirePriorTo)
	} else {
		b = appendFrame(b, TypeNewConnectionID, f.Sequence, f.RetirePriorTo)
	}
	return append(appendShortPrefixed(b, f.ID.Bytes()), f.Token[:]...)
}

func (f *NewConnectionID) parse(c *cursor, t FrameType) {
	*f = NewConnectionID{Multipath: t.Multipath()}
	if f.Multipath {
		f.Path = c.varint()
	}
	f.Sequence, f.RetirePriorTo, f.ID = c.varint(), c.varint(), c.connID(c.uint(1))
	copy(f.Token[:], c.bytes(uint64(len(f.Token))))
	c.require(f.RetirePriorTo <= f.Sequence && f.ID.Len() > 0)
}

// RetireConnectionID is a RETIRE_CONNECTION_ID or a PATH_RETIRE_CONNECTION_ID frame.
type RetireConnectionID struct {
	// Multipath makes it the latter. The former is about path 0.
	Multipath      bool
	Path, Sequence uint64
}

// Append implements [Frame].
func (f *RetireConnectionID) Append(b []byte) []byte {
	if f.Multipath {
		return appendFrame(b, TypePathRetireConnectionID, f.Path, f.Sequence)
	}
	return appendFrame(b, TypeRetireConnectionID, f.Sequence)
}

// PathChallenge is a PATH_CHALLENGE frame.
type PathChallenge struct{ Data [8]byte }

// Append implements [Frame].
func (f *PathChallenge) Append(b []byte) []byte {
	return append(appendFrame(b, TypePathChallenge), f.Data[:]...)
}

// PathResponse is a PATH_RESPONSE frame.
type PathResponse struct{ Data [8]byte }

// Append implements [Frame].
func (f *PathResponse) Append(b []byte) []byte {
	return append(appendFrame(b, TypePathResponse), f.Data[:]...)
}

// PathAbandon is a PATH_ABANDON frame.
// https://datatracker.ietf.org/doc/html/draft-ietf-quic-multipath-21#section-4.2
type PathAbandon struct {
	Path uint64
	Code ErrorCode
}

// Append implements [Frame].
func (f *PathAbandon) Append(b []byte) []byte {
	return appendFrame(b, TypePathAbandon, f.Path, uint64(f.Code))
}

// PathStatus is a PATH_STATUS_BACKUP or a PATH_STATUS_AVAILABLE frame.
type PathStatus struct {
	Path, Sequence uint64
	Backup         bool
}

// Append implements [Frame].
func (f *PathStatus) Append(b []byte) []byte {
	return appendFrame(b, TypePathStatus.plus(!f.Backup), f.Path, f.Sequence)
}

// MaxPathID is a MAX_PATH_ID frame.
type MaxPathID struct{ Max uint64 }

// Append implements [Frame].
func (f *MaxPathID) Append(b []byte) []byte { return appendFrame(b, TypeMaxPathID, f.Max) }

// PathsBlocked is a PATHS_BLOCKED frame.
type PathsBlocked struct{ Max uint64 }

// Append implements [Frame].
func (f *PathsBlocked) Append(b []byte) []byte { return appendFrame(b, TypePathsBlocked, f.Max) }

// PathCIDsBlocked is a PATH_CIDS_BLOCKED frame.
type PathCIDsBlocked struct{ Path, NextSequence uint64 }

// Append implements [Frame].
func (f *PathCIDsBlocked) Append(b []byte) []byte {
	return appendFrame(b, TypePathCIDsBlocked, f.Path, f.NextSequence)
}
