package loop

import (
	"maps"
	"slices"

	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/transport/internal/cid"
	"github.com/plait-quic/plait/transport/internal/dgram"
)

// A table finds the connection that a datagram is for.
type table struct {
	byID map[cid.Local]*Conn
	// byInitial has the IDs that clients made up for their first packets.
	byInitial map[packet.ConnID]*Conn
	// byToken has the peers' stateless reset tokens. The map's hash is keyed, so
	// the time that a lookup takes tells nothing of a token.
	byToken map[packet.ResetToken]*Conn

	bySerial map[uint64]*Conn
	serial   uint64
}

func newTable() table {
	return table{
		byID: map[cid.Local]*Conn{}, byInitial: map[packet.ConnID]*Conn{},
		byToken: map[packet.ResetToken]*Conn{}, bySerial: map[uint64]*Conn{},
	}
}

// all returns the connections, oldest first.
func (t *table) all() []*Conn {
	var conns []*Conn
	for _, serial := range slices.Sorted(maps.Keys(t.bySerial)) {
		conns = append(conns, t.bySerial[serial])
	}
	return conns
}

func (t *table) find(h *packet.Header) *Conn {
	if len(h.Dest) == cid.Len {
		if c := t.byID[cid.Parse(h.Dest)]; c != nil {
			return c
		}
	}
	if h.Type == packet.Initial || h.Type == packet.ZeroRTT {
		return t.byInitial[packet.NewConnID(h.Dest)]
	}
	return nil
}

// receive gives each datagram of m to its connection.
func (l *Loop) receive(m *dgram.Message) {
	if l.closed {
		return
	}
	var last *Conn
	var lastID cid.Local
	for data := range m.Datagrams {
		// The datagrams of a message are nearly always for one connection ID.
		short := len(data) > cid.Len && !packet.IsLong(data[0])
		if !short || last == nil || cid.Parse(data[1:]) != lastID {
			if last = l.route(m, data); last == nil {
				continue
			}
			last.Touch()
		}
		if !last.Engine.Receive(l.now, &m.Route, m.ECN, data) {
			l.checkReset(data)
		}
		if short {
			lastID = cid.Parse(data[1:])
		} else {
			last = nil
		}
	}
}

// route returns the connection of a datagram. If this loop has none, it deals
// with the datagram and returns nil.
func (l *Loop) route(m *dgram.Message, data []byte) *Conn {
	h := &l.header
	if h.Parse(data, cid.Len) != nil {
		l.checkReset(data)
		return nil
	}
	if c := l.table.find(h); c != nil {
		return c
	}
	if l.checkReset(data) {
		return nil
	}
	if loops := l.group.loops; len(h.Dest) > 0 && int(h.Dest[0])%len(loops) != l.index {
		l.stats.HandOvers++
		loops[int(h.Dest[0])%len(loops)].forward(m, data)
		return nil
	}
	return l.meet(&m.Route, h, data)
}

// https://www.rfc-editor.org/rfc/rfc9000#section-10.3.1
func (l *Loop) checkReset(data []byte) bool {
	if len(data) < minResetSize {
		return false
	}
	c := l.table.byToken[packet.ResetToken(data[len(data)-len(packet.ResetToken{}):])]
	if c != nil {
		c.Engine.OnStatelessReset(l.now)
		c.Touch()
	}
	return c != nil
}

// newID returns an unused connection ID whose first byte names this loop.
func (l *Loop) newID() cid.Local {
	for {
		id := cid.Local(l.shared.Rand.Uint64())
		if int(id>>56)%len(l.group.loops) == l.index && l.table.byID[id] == nil {
			return id
		}
	}
}

// A host is a connection's side of the table, as its engine sees it.
type host Conn

func (h *host) Issue() cid.Local {
	id := h.loop.newID()
	h.loop.table.byID[id] = (*Conn)(h)
	return id
}

func (h *host) Forget(id cid.Local) { delete(h.loop.table.byID, id) }

func (h *host) Token(id cid.Local) packet.ResetToken {
	connID := id.ConnID()
	return h.loop.shared.Tokens.Reset(connID.Bytes())
}

func (h *host) Watch(token packet.ResetToken) {
	if h.loop.table.byToken[token] == nil {
		h.loop.table.byToken[token] = (*Conn)(h)
	}
}

func (h *host) Unwatch(token packet.ResetToken) {
	if h.loop.table.byToken[token] == (*Conn)(h) {
		delete(h.loop.table.byToken, token)
	}
}

func (h *host) Congested(socket dgram.SocketID) bool {
	l := h.loop
	if l.full == nil || !l.full.Congested(socket) {
		return false
	}
	if !h.congested {
		h.congested = true
		l.congested.Push((*Conn)(h))
	}
	return true
}

func (h *host) OnToken(version packet.Version, token []byte) {
	h.loop.group.tokens.put(tokenKey{h.dialer.server, version}, token)
}
