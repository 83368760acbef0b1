package paths

import (
	"slices"
	"time"

	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/transport/internal/cid"
	"github.com/plait-quic/plait/transport/internal/outbox"
)

var errPathID = packet.ProtocolViolation.Because("path ID beyond the limit")

// named returns the slot that a frame is about, or nil if the frame is to be
// ignored or is an error.
// https://datatracker.ietf.org/doc/html/draft-ietf-quic-multipath-21#section-4-2
func (s *Set) named(id uint64) (*slot, error) {
	if id > s.announcedMax {
		return nil, errPathID
	}
	if sl := s.slotOf(id); sl != nil && !sl.abandoned {
		return sl, nil
	}
	return nil, nil
}

// Acknowledged returns the path that an ACK frame is about, or nil if that is gone.
func (s *Set) Acknowledged(f *packet.Ack) (*Path, error) {
	sl, err := s.named(f.Path)
	switch {
	case sl == nil:
		return nil, err
	case sl.path == nil:
		return nil, packet.ProtocolViolation.Because("acknowledgment for a path that was never used")
	}
	return sl.path, nil
}

// OnFrame takes a frame about paths or connection IDs, from a packet sent to via.
func (s *Set) OnFrame(now time.Time, frame packet.Frame, via cid.Local) (err error) {
	var sl *slot
	switch f := frame.(type) {
	case *packet.NewConnectionID:
		if sl, err = s.named(f.Path); sl != nil {
			err = s.onNewID(sl, f)
		}
	case *packet.RetireConnectionID:
		if sl, err = s.named(f.Path); sl != nil {
			err = sl.issued.Retire(s.env.Registry, f.Sequence, via)
			s.Supply()
		}
	case *packet.PathAbandon:
		if _, err = s.named(f.Path); err == nil && s.slotOf(f.Path) != nil {
			err = s.onAbandon(now, s.slotOf(f.Path))
		}
	case *packet.PathStatus:
		if sl, err = s.named(f.Path); sl != nil && f.Sequence >= sl.peerStatuses {
			sl.peerBackup, sl.peerStatuses = f.Backup, f.Sequence+1
		}
	case *packet.MaxPathID:
		if f.Max < s.peerFirstMax || f.Max > packet.PathIDLimit {
			return packet.ProtocolViolation.Because("invalid MAX_PATH_ID")
		}
		s.peerMax = max(s.peerMax, f.Max)
		s.Supply()
	case *packet.PathsBlocked:
		_, err = s.named(f.Max)
	case *packet.PathCIDsBlocked:
		if sl, err = s.named(f.Path); sl != nil && f.NextSequence > sl.issued.Next() {
			err = packet.ProtocolViolation.Because("PATH_CIDS_BLOCKED beyond the IDs issued")
		}
	}
	return err
}

// SetBackup tells the peer whether to keep a path as a last resort, and does so too.
// https://datatracker.ietf.org/doc/html/draft-ietf-quic-multipath-21#section-3.3
func (s *Set) SetBackup(p *Path, backup bool) {
	if p.slot.backup != backup {
		p.slot.backup = backup
		s.announceStatus(p.slot)
	}
}

func (s *Set) announceStatus(sl *slot) {
	if s.Multipath && uint64(sl.id) <= s.peerMax {
		sl.statuses++
		s.env.Control.Push(outbox.Ref{Kind: outbox.PathStatus, ID: uint64(sl.id)})
	}
}

// AppendControl appends the frame that ref names, unless it is no longer needed.
func (s *Set) AppendControl(b []byte, ref outbox.Ref) []byte {
	sl := s.slotOf(ref.ID)
	switch {
	case ref.Kind == outbox.PathAbandon:
		return (&packet.PathAbandon{Path: ref.ID, Code: packet.ErrorCode(ref.Offset)}).Append(b)
	case ref.Kind == outbox.MaxPathID:
		s.announcedMax = s.localMax
		return (&packet.MaxPathID{Max: s.localMax}).Append(b)
	case ref.Kind == outbox.PathsBlocked:
		if uint64(s.Live[len(s.Live)-1].ID) > s.peerMax {
			return (&packet.PathsBlocked{Max: s.peerMax}).Append(b)
		}
	case sl == nil || sl.abandoned:
	case ref.Kind == outbox.PathStatus:
		return (&packet.PathStatus{Path: ref.ID, Sequence: sl.statuses - 1, Backup: sl.backup}).Append(b)
	case ref.Kind == outbox.RetireConnectionID && slices.Contains(sl.held.Retiring, ref.Offset):
		return (&packet.RetireConnectionID{Multipath: s.Multipath, Path: ref.ID, Sequence: ref.Offset}).Append(b)
	case ref.Kind == outbox.NewConnectionID:
		if id, ok := sl.issued.Announce(ref.Offset); ok {
			return (&packet.NewConnectionID{
				Multipath: s.Multipath, Path: ref.ID, Sequence: ref.Offset,
				ID: id.ConnID(), Token: s.env.Registry.Token(id),
			}).Append(b)
		}
	}
	return b
}

// Acked notes that a frame arrived.
func (s *Set) Acked(now time.Time, ref *outbox.Ref) {
	switch sl := s.slotOf(ref.ID); {
	case sl == nil:
	case ref.Kind == outbox.PathAbandon:
		sl.forgetAt = Earliest(sl.forgetAt, now.Add(max(answerTimeout, 3*s.PTO())))
	case sl.abandoned:
	case ref.Kind == outbox.RetireConnectionID:
		sl.held.OnRetired(ref.Offset)
	case ref.Kind == outbox.NewConnectionID:
		if sl.reachable = true; sl.path != nil {
			s.address(sl.path)
		}
	}
}
