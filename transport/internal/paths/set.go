package paths

import (
	"errors"
	"math/rand/v2"
	"net/netip"
	"slices"
	"time"

	"github.com/plait-quic/plait/congestion"
	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport/internal/cid"
	"github.com/plait-quic/plait/transport/internal/dgram"
	"github.com/plait-quic/plait/transport/internal/outbox"
	"github.com/plait-quic/plait/transport/internal/recovery"
	"github.com/plait-quic/plait/transport/internal/sendq"
)

// The reasons for refusing to open, move or close a path.
var (
	ErrNoMultipath = errors.New("the connection has no multipath")
	ErrLimit       = errors.New("the connection has as many paths as it may")
	ErrUnknown     = errors.New("no such path")
	ErrLast        = errors.New("the only path cannot be abandoned")
	ErrServer      = errors.New("only a client opens or moves paths")
	ErrForbidden   = errors.New("the server forbids reaching it from another address")
	ErrNoConnID    = errors.New("the server has issued no spare connection ID")
)

// Config is this end's configuration of paths.
type Config struct {
	// MaxPaths is 1 to turn multipath off.
	MaxPaths      int
	MaxPacketSize int
	Controller    congestion.Factory
	Labels        func(local, remote netip.AddrPort) scheduler.Labels
	KeepAlive     time.Duration
	// AbandonAfter is how long a path may be silent while another works.
	AbandonAfter time.Duration
}

// Env is what a [Set] works with.
type Env struct {
	Config   *Config
	Client   bool
	Registry cid.Registry
	Rand     *rand.Rand
	Shared   *recovery.Shared
	Queue    *sendq.Queue
	Control  *outbox.Queue
}

// A Set is the paths of a connection.
type Set struct {
	// Live are the paths that are not closed, and Eligible those among them that
	// may carry data in this round, both by ID.
	Live, Eligible []*Path
	// Closing are the abandoned paths on which packets may still arrive.
	Closing []*Path
	Peer    recovery.Peer
	// Multipath reports that both ends offered the extension.
	Multipath bool

	env       Env
	begun     bool
	leaving   bool // some path may be
	owner     Owner
	slots     []*slot // by ID; an ID up to localMax that has none is spent
	abandoned []*slot // those of them that wait to be forgotten
	ended     []*Path // abandoned since the last report
	past      []Info  // of the latest closed paths

	// The largest path IDs that each end allows: ours in fact and as announced,
	// and the peer's now and at first.
	localMax, announcedMax, peerMax, peerFirstMax uint64

	idsPerPath int // how many the peer takes
	ceiling    int // of packet sizes
	keepAlive  time.Duration
	// barred is the address of a server that forbids migration.
	barred netip.AddrPort
	// dataAt is when the application's data last came or went, and sentAt when it went.
	dataAt, sentAt time.Time
}

// Init starts the set with the path of the handshake, whose packets go to dest.
func (s *Set) Init(now time.Time, env Env, owner Owner, first Spec, dest packet.ConnID) *Path {
	s.env, s.owner, s.ceiling = env, owner, packet.MinDatagramSize
	s.slots = []*slot{{}}
	p := s.start(now, s.slots[0], first, recovery.Initial)
	p.opened, p.Active.validated = true, env.Client
	p.Active.Dest = p.slot.held.First(dest)
	return p
}

// Advertise puts this end's limits in transport parameters.
func (s *Set) Advertise(p *packet.Params) {
	p.ActiveConnIDLimit = cid.Limit
	if s.env.Config.MaxPaths > 1 {
		p.MaxPathID = new(uint64(s.env.Config.MaxPaths - 1))
	}
}

// SetPeer applies the peer's transport parameters.
func (s *Set) SetPeer(p *packet.Params) {
	first := s.Live[0]
	s.Peer.MaxAckDelay = time.Duration(p.MaxAckDelay) * time.Millisecond
	s.Peer.AckDelayExponent = uint8(p.AckDelayExponent)
	s.idsPerPath = int(min(p.ActiveConnIDLimit, activeIDs))
	s.ceiling = int(min(p.MaxUDPPayloadSize, uint64(s.env.Config.MaxPacketSize)))
	first.Sender.MTU.SetCeiling(s.ceiling)
	if p.DisableActiveMigration {
		s.barred = first.Active.Route.Remote
	}
	if p.ResetToken != nil {
		first.Active.Dest.SetToken(s.env.Registry, *p.ResetToken)
	}
	if s.Multipath = p.MaxPathID != nil && s.env.Config.MaxPaths > 1; s.Multipath {
		s.peerMax, s.peerFirstMax = *p.MaxPathID, *p.MaxPathID
		s.fillSlots()
		s.announcedMax = s.localMax
	}
}

// fillSlots allows new path IDs in place of the spent ones.
func (s *Set) fillSlots() {
	for len(s.slots) < s.env.Config.MaxPaths && s.localMax < packet.PathIDLimit {
		s.localMax++
		s.slots = append(s.slots, &slot{id: scheduler.PathID(s.localMax)})
	}
}

func (s *Set) slotOf(id uint64) *slot {
	for _, sl := range s.slots {
		if uint64(sl.id) == id {
			return sl
		}
	}
	return nil
}

// Find returns the live path with an ID, or nil.
func (s *Set) Find(id scheduler.PathID) *Path {
	if sl := s.slotOf(uint64(id)); sl != nil && !sl.abandoned {
		return sl.path
	}
	return nil
}

func (s *Set) start(now time.Time, sl *slot, spec Spec, from recovery.Level) *Path {
	p := &Path{ID: sl.id, set: s, slot: sl, Active: &Link{Route: spec.Route, limited: !s.env.Client}}
	sl.path, p.Links, p.heardAt = p, []*Link{p.Active}, now
	p.Sender.Init(from, (*pathOwner)(p), &s.Peer, s.env.Shared)
	p.Sender.MTU.SetCeiling(s.ceiling)
	s.Rehome(now, p, spec)
	if !sl.abandoned {
		at, _ := slices.BinarySearchFunc(s.Live, p.ID, func(q *Path, id scheduler.PathID) int { return int(q.ID) - int(id) })
		s.Live = slices.Insert(s.Live, at, p)
		s.env.Queue.AddLane(&p.Lane)
	}
	return p
}

// Rehome puts a path that has yet to reach the peer on another route.
func (s *Set) Rehome(now time.Time, p *Path, spec Spec) {
	if spec.Labels == nil && s.env.Config.Labels != nil {
		spec.Labels = s.env.Config.Labels(spec.Route.Local, spec.Route.Remote)
	}
	p.Active.Route, p.Labels, p.ownLabels, p.slot.backup = spec.Route, spec.Labels, spec.Labels, spec.Backup
	s.retune(now, p)
}

// retune forgets what was learned of the path's earlier route.
func (s *Set) retune(now time.Time, p *Path) {
	p.tuned = p.Active.Route
	p.Sender.Restart(now, congestion.Path{
		Local: p.tuned.Local, Remote: p.tuned.Remote, Labels: p.ownLabels, Rand: s.env.Rand,
	}, s.env.Config.Controller)
}

// Open starts a new path, which is validated as soon as both ends have
// connection IDs for it.
// https://datatracker.ietf.org/doc/html/draft-ietf-quic-multipath-21#section-3.1
func (s *Set) Open(now time.Time, spec Spec) (*Path, error) {
	if err := s.mayReach(spec.Route); err != nil {
		return nil, err
	}
	if !s.Multipath {
		return nil, ErrNoMultipath
	}
	i := slices.IndexFunc(s.slots, func(sl *slot) bool { return sl.path == nil && !sl.abandoned })
	if i < 0 {
		return nil, ErrLimit
	}
	p := s.start(now, s.slots[i], spec, recovery.Application)
	s.validate(now, p.Active)
	if uint64(p.ID) > s.peerMax {
		s.env.Control.Push(outbox.Ref{Kind: outbox.PathsBlocked})
	}
	s.Supply()
	return p, nil
}

func (s *Set) mayReach(route dgram.Route) error {
	switch {
	case !s.env.Client:
		return ErrServer
	case route.Remote == s.barred:
		return ErrForbidden
	}
	return nil
}

// UsesSocket reports whether packets may still come or go through a socket.
func (s *Set) UsesSocket(id dgram.SocketID) bool {
	for _, sl := range s.slots {
		if sl.path != nil && slices.ContainsFunc(sl.path.Links, func(l *Link) bool { return l.Route.Socket == id }) {
			return true
		}
	}
	return false
}

// PTO returns the longest probe timeout of any path.
func (s *Set) PTO() (pto time.Duration) {
	for _, p := range s.Live {
		if p.opened {
			pto = max(pto, p.Sender.PTO())
		}
	}
	if pto == 0 {
		return initialPTO
	}
	return pto
}

// RTT returns the longest round trip of the paths in use.
func (s *Set) RTT() (rtt time.Duration) {
	for _, p := range s.Eligible {
		rtt = max(rtt, p.Sender.RTT().Smoothed())
	}
	return rtt
}

// Close withdraws every connection ID.
func (s *Set) Close() {
	for _, sl := range s.slots {
		sl.issued.Close(s.env.Registry)
		sl.held.Close(s.env.Registry)
	}
}
