package paths

import (
	"time"

	"github.com/plait-quic/plait/crypto"
	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport/internal/cid"
	"github.com/plait-quic/plait/transport/internal/dgram"
	"github.com/plait-quic/plait/transport/internal/outbox"
	"github.com/plait-quic/plait/transport/internal/recovery"
	"github.com/plait-quic/plait/transport/internal/ring"
	"github.com/plait-quic/plait/transport/internal/sendq"
	"github.com/plait-quic/plait/transport/internal/share"
)

// A Spec is what a client knows of a path that it opens.
type Spec struct {
	Route  dgram.Route
	Labels scheduler.Labels
	Backup bool
}

// A slot is a path ID that is in use, or may come to be.
type slot struct {
	id     scheduler.PathID
	issued cid.Issued
	held   cid.Held
	path   *Path
	// reachable reports that the peer has acknowledged one of the issued IDs.
	reachable bool

	// Each end says whether the path is a backup. The counts are one more than
	// the sequence number of its latest word.
	backup, peerBackup     bool
	statuses, peerStatuses uint64

	abandoned bool
	forgetAt  time.Time
}

// A Path has a packet number space, and travels over one [Link] at a time.
type Path struct {
	ID     scheduler.PathID
	Sender recovery.Sender
	Acks   recovery.Receiver
	Phase  crypto.Phase
	// Active carries the path's data. Links has it, and those being tried or left.
	Active *Link
	Links  []*Link

	// Labels are matched against directives.
	Labels scheduler.Labels
	Lane   sendq.Lane
	// Copies are stream frames that were sent on another path, and are to be
	// sent on this one too.
	Copies ring.Queue[outbox.Ref]
	// Room is what remains of this round's allowance.
	Room int
	// Share is nil until the connection uses classes.
	Share *share.Share

	BytesReceived, PacketsReceived int64

	set       *Set
	slot      *slot
	ownLabels scheduler.Labels // those of this end's configuration
	// tuned is the route that the RTT, MTU and controller belong to.
	tuned dgram.Route
	// steering is one more than the largest number that was more than a probe.
	steering uint64
	opened   bool // it has been validated, on some link
	leaving  bool // it is to be abandoned once another has opened
	// doubted holds from the peer's first challenge until it has had an answer.
	doubted, challenged bool
	health
	reported summary
}

// An Owner hears what becomes of the frames that were sent on a path.
type Owner interface {
	Acked(now time.Time, p *Path, level recovery.Level, ref *outbox.Ref)
	Lost(p *Path, level recovery.Level, ref *outbox.Ref, overdue bool)
	PacketLost(now time.Time, p *Path, level recovery.Level, number uint64)
}

// pathOwner adds the path to what its sender reports.
type pathOwner Path

func (o *pathOwner) Acked(now time.Time, level recovery.Level, ref *outbox.Ref) {
	o.set.owner.Acked(now, (*Path)(o), level, ref)
}

func (o *pathOwner) Lost(level recovery.Level, ref *outbox.Ref, overdue bool) {
	o.set.owner.Lost((*Path)(o), level, ref, overdue)
}

func (o *pathOwner) PacketLost(now time.Time, level recovery.Level, number uint64) {
	o.set.owner.PacketLost(now, (*Path)(o), level, number)
}

// Backup reports whether either end would have the path used only as a last resort.
func (p *Path) Backup() bool { return p.slot.backup || p.slot.peerBackup }

// Closed reports whether the path has been abandoned.
func (p *Path) Closed() bool { return p.slot.abandoned }

// Opened reports whether the path has ever been validated.
func (p *Path) Opened() bool { return p.opened }
