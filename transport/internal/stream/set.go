package stream

import (
	"maps"
	"slices"

	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/transport/internal/outbox"
	"github.com/plait-quic/plait/transport/internal/ring"
	"github.com/plait-quic/plait/transport/internal/sendq"
)

// Config holds the limits that this end sets.
type Config struct {
	MaxBidi, MaxUni uint64
	// The receive windows start at the initial sizes, and are tuned up to the others.
	InitialWindow, InitialConnWindow uint64
	Window, ConnWindow               uint64
	// SendBuffer is how many unacknowledged bytes a stream invites.
	SendBuffer int
}

// Advertise puts the limits in transport parameters.
func (c *Config) Advertise(p *packet.Params) {
	p.MaxStreamsBidi, p.MaxStreamsUni, p.MaxData = c.MaxBidi, c.MaxUni, c.InitialConnWindow
	p.MaxStreamDataBidiLocal = c.InitialWindow
	p.MaxStreamDataBidiRemote = c.InitialWindow
	p.MaxStreamDataUni = c.InitialWindow
	p.ResetStreamAt = true
}

// A Set is the streams of a connection.
type Set struct {
	cfg     *Config
	local   ID // the initiator bit of this end
	queue   *sendq.Queue
	control *outbox.Queue

	streams  map[ID]*Stream
	last     *Stream // the one last looked up
	signaled ring.Queue[*Stream]
	own      [2]opening
	peers    [2]accepting
	// unblocked reports that the application may open streams again.
	unblocked bool

	flow window
	gaps int

	sent, limit uint64 // connection-level flow control, sending
	blocked     bool   // the peer has been told that sent has reached limit
	backlog     int
	reserve     *reserve // or nil

	// The peer's initial credit for the streams that each end opens.
	ownBidiCredit, ownUniCredit, peerBidiCredit uint64
	peerResetsAt                                bool
}

// Init prepares the set of a client or a server.
func (set *Set) Init(cfg *Config, client bool, queue *sendq.Queue, control *outbox.Queue) {
	*set = Set{cfg: cfg, queue: queue, control: control, flow: newWindow(cfg.InitialConnWindow)}
	if !client {
		set.local = byServer
	}
	set.peers[0] = accepting{concurrent: cfg.MaxBidi, limit: cfg.MaxBidi}
	set.peers[1] = accepting{concurrent: cfg.MaxUni, limit: cfg.MaxUni}
}

// SetPeer applies the peer's transport parameters, remembered or actual.
func (set *Set) SetPeer(p *packet.Params) {
	set.ownBidiCredit, set.ownUniCredit = p.MaxStreamDataBidiRemote, p.MaxStreamDataUni
	set.peerBidiCredit, set.peerResetsAt = p.MaxStreamDataBidiLocal, p.ResetStreamAt
	set.raiseLimit(p.MaxData)
	set.raiseStreams(0, p.MaxStreamsBidi)
	set.raiseStreams(1, p.MaxStreamsUni)
	for _, s := range set.sorted() {
		s.raiseLimit(set.initialCredit(s.id))
	}
}

// sorted returns the streams in an order that repeats from run to run.
func (set *Set) sorted() []*Stream {
	streams := make([]*Stream, 0, len(set.streams))
	for _, id := range slices.Sorted(maps.Keys(set.streams)) {
		streams = append(streams, set.streams[id])
	}
	return streams
}

func (set *Set) initialCredit(id ID) uint64 {
	switch {
	case !set.isOwn(id):
		return set.peerBidiCredit
	case id.Bidirectional():
		return set.ownBidiCredit
	}
	return set.ownUniCredit
}

func (set *Set) isOwn(id ID) bool { return id&byServer == set.local }

// Len counts the open streams.
func (set *Set) Len() int { return len(set.streams) }

// Backlog counts the bytes that have never been sent.
func (set *Set) Backlog() int { return set.backlog }

// Credit returns how many more new bytes the peer takes.
func (set *Set) Credit() uint64 { return set.limit - set.sent }

// maxGaps allows a hole for every other packet in the window, which is the most
// that loss and reordering can cause, and bounds the work of filling one.
func (set *Set) maxGaps() int { return 1024 + int(set.flow.size/2048) }

// Open opens a stream, or returns [ErrLimit].
func (set *Set) Open(bidirectional bool) (*Stream, error) {
	id := set.local
	if !bidirectional {
		id |= uni
	}
	own := &set.own[id.direction()]
	if own.opened >= own.limit {
		if !own.blocked {
			own.blocked = true
			set.control.Push(outbox.Ref{Kind: outbox.StreamsBlocked, ID: uint64(id.direction())})
		}
		return nil, ErrLimit
	}
	own.opened++
	return set.add(id | ID(own.opened-1)<<2), nil
}

func (set *Set) add(id ID) *Stream {
	s := &Stream{id: id, set: set}
	s.send.entry.Source, s.send.limit = (*source)(s), set.initialCredit(id)
	s.recv.flow, s.recv.final, s.recv.end = newWindow(set.cfg.InitialWindow), unknownSize, unknownSize
	switch {
	case id.Bidirectional():
	case set.isOwn(id):
		s.recv.done, s.recv.end, s.recv.err = true, 0, ErrDirection
	default:
		s.send.done, s.send.err = true, ErrDirection
	}
	if set.streams == nil {
		set.streams = make(map[ID]*Stream)
	}
	set.streams[id] = s
	return s
}

func (set *Set) remove(s *Stream) {
	delete(set.streams, s.id)
	set.last = nil
	if !set.isOwn(s.id) {
		set.peers[s.id.direction()].closed++
		set.offerStreams(s.id.direction())
	}
}

func (set *Set) offerStreams(direction int) {
	if set.peers[direction].due() {
		set.control.Push(outbox.Ref{Kind: outbox.MaxStreams, ID: uint64(direction)})
	}
}

func (set *Set) find(id ID) *Stream {
	if set.last == nil || set.last.id != id {
		set.last = set.streams[id]
	}
	return set.last
}

func (set *Set) consume(n uint64) {
	if n > 0 && (set.flow.consume(n) || set.flow.runsLow()) {
		set.control.Push(outbox.Ref{Kind: outbox.MaxData})
	}
}

func (set *Set) noteBlocked() {
	if !set.blocked {
		set.blocked = true
		set.control.Push(outbox.Ref{Kind: outbox.DataBlocked})
	}
}

// Signaled reports whether NextEvent has a stream to return.
func (set *Set) Signaled() bool { return set.signaled.Len() > 0 }

// NextEvent returns a stream to which something has happened, or nil.
func (set *Set) NextEvent() (*Stream, Events) {
	if set.signaled.Len() == 0 {
		return nil, 0
	}
	s := set.signaled.Pop()
	events := s.events
	s.events = 0
	return s, events
}

// Unblocked reports, once, that streams can be opened again after [ErrLimit].
func (set *Set) Unblocked() bool {
	unblocked := set.unblocked
	set.unblocked = false
	return unblocked
}

// Close fails every stream with err. What has arrived in order stays readable.
func (set *Set) Close(err error) {
	for _, s := range set.sorted() {
		w, r := &s.send, &s.recv
		if w.err == nil {
			w.err = err
		}
		w.done = true
		w.free()
		set.queue.Remove(&w.entry)
		if prefix := r.got.Prefix(); prefix < r.end && r.read < r.end {
			r.end, r.err = prefix, err
		}
		s.gone = true
	}
	set.streams, set.last, set.backlog = nil, nil, 0
}
