package engine_test

import (
	"testing"

	"github.com/plait-quic/plait/packet"
)

type frames = []packet.Frame

func zeros(n int) []byte { return make([]byte, n) }

func ackOf(path, smallest, largest uint64) *packet.Ack {
	return &packet.Ack{Multipath: path > 0, Path: path, Ranges: []packet.Range{{Smallest: smallest, Largest: largest}}}
}

// The alerts of TLS, as transport errors.
const (
	unexpectedMessage     = packet.CryptoError + 10
	noApplicationProtocol = packet.CryptoError + 120
)

// Of each case's frames the last is the error. Those before go up to the limit.
func TestFrameErrors(t *testing.T) {
	bothRoles(t, func(t *testing.T, r role) {
		ids := peer{role: r}
		own, theirs, second := ids.ownStream(0), ids.peerStream(0), ids.peerStream(1)
		last, beyond := ids.peerStream(maxStreams-1), ids.peerStream(maxStreams)
		data := func(id, end uint64) *packet.Stream { return &packet.Stream{ID: id, Offset: end - 1, Data: zeros(1)} }
		fin := func(size uint64) *packet.Stream { return &packet.Stream{ID: theirs, Offset: size, Fin: true} }
		reset := func(id, code, size, reliable uint64) packet.Frame {
			return &packet.ResetStream{ID: id, Code: code, FinalSize: size, ReliableSize: reliable}
		}
		otherID, otherToken, otherSequence := newID(0, 1, 0), newID(0, 1, 0), newID(0, 1, 0)
		otherID.ID, otherToken.Token, otherSequence.Sequence = peerID(0, 9), packet.ResetToken{9}, 2

		for code, cases := range map[packet.ErrorCode]map[string]frames{
			// https://www.rfc-editor.org/rfc/rfc9000#section-4.1
			packet.FlowControlError: {
				"stream":                 {data(theirs, streamWindow), data(theirs, streamWindow+1)},
				"connection":             {data(theirs, streamWindow), data(second, connWindow-streamWindow), data(last, 1)},
				"largest offset":         {data(theirs, packet.MaxVarint)},
				"empty FIN":              {fin(streamWindow + 1)},
				"reset":                  {reset(theirs, 0, streamWindow+1, 0)},
				"reliable reset":         {reset(theirs, 0, streamWindow+1, 1)},
				"reset, of a connection": {data(theirs, streamWindow), reset(second, 0, connWindow-streamWindow+1, 0)},
			},
			// https://www.rfc-editor.org/rfc/rfc9000#section-4.5
			packet.FinalSizeError: {
				"data past FIN":    {fin(5), data(theirs, 5), data(theirs, 6)},
				"data past reset":  {reset(theirs, 0, 5, 0), data(theirs, 5), data(theirs, 6)},
				"FIN below data":   {data(theirs, 5), fin(4)},
				"reset below data": {data(theirs, 5), reset(theirs, 0, 4, 0)},
				"FIN moves":        {fin(5), fin(5), fin(6)},
				"reset after FIN":  {fin(5), reset(theirs, 0, 6, 0)},
				"reset moves":      {reset(theirs, 0, 5, 2), reset(theirs, 0, 4, 1)},
			},
			// https://www.rfc-editor.org/rfc/rfc9000#section-4.6
			packet.StreamLimitError: {
				"bidirectional":       {data(last, 1), data(beyond, 1)},
				"unidirectional":      {data(last+uni, 1), data(beyond+uni, 1)},
				"largest ID":          {data(ids.peerStream(1<<60-1), 1)},
				"RESET_STREAM":        {reset(beyond, 0, 0, 0)},
				"STOP_SENDING":        {&packet.StopSending{ID: beyond}},
				"MAX_STREAM_DATA":     {&packet.MaxStreamData{ID: beyond}},
				"STREAM_DATA_BLOCKED": {&packet.StreamDataBlocked{ID: beyond}},
			},
			// https://www.rfc-editor.org/rfc/rfc9000#section-19.4
			packet.StreamStateError: {
				"STREAM, unopened":               {data(own, 1)},
				"STOP_SENDING, unopened":         {&packet.StopSending{ID: own}},
				"MAX_STREAM_DATA, unopened":      {&packet.MaxStreamData{ID: own + uni + 4}},
				"STREAM, send-only":              {data(own+uni, 1)},
				"RESET_STREAM, send-only":        {reset(own+uni, 0, 0, 0)},
				"STREAM_DATA_BLOCKED, send-only": {&packet.StreamDataBlocked{ID: own + uni}},
				"STOP_SENDING, receive-only":     {&packet.StopSending{ID: theirs + uni}},
				"MAX_STREAM_DATA, receive-only":  {&packet.MaxStreamData{ID: theirs + uni}},
				"reset changes its code":         {reset(theirs, 1, 5, 2), reset(theirs, 2, 5, 1)},
			},
			// https://www.rfc-editor.org/rfc/rfc9000#section-12.4
			packet.FrameEncodingError: {
				"unknown type":          {raw("\x21")},
				"truncated":             {raw("\x04\x00")},
				"ACK below zero":        {raw("\x02\x00\x00\x00\x01")},
				"MAX_STREAMS":           {&packet.MaxStreams{Max: 1 << 60}, &packet.MaxStreams{Max: 1<<60 + 1}},
				"STREAMS_BLOCKED":       {&packet.StreamsBlocked{Max: 1<<60 + 1}},
				"empty NEW_TOKEN":       {&packet.NewToken{}},
				"ID retires itself":     {newID(0, 1, 2)},
				"reliable past the end": {reset(theirs, 0, 1, 2)},
			},
			// https://www.rfc-editor.org/rfc/rfc9000#section-5.1.1
			packet.ConnectionIDLimitError: {
				"path 0":      {newID(0, 1, 0), newID(0, 2, 0), newID(0, 3, 0), newID(0, 4, 1), newID(0, 5, 1)},
				"unused path": {newID(1, 0, 0), newID(1, 1, 0), newID(1, 2, 0), newID(1, 3, 0), newID(1, 4, 0)},
			},
			packet.ProtocolViolation: {
				"overlong type":                    {raw("\x40\x01")},
				"ACK of the unsent":                {ackOf(0, 0, 1000)},
				"sequence number with another ID":  {newID(0, 1, 0), newID(0, 1, 0), otherID},
				"ID with another token":            {newID(0, 1, 0), otherToken},
				"ID with another sequence number":  {newID(0, 1, 0), otherSequence},
				"retiring the unissued":            {&packet.RetireConnectionID{Sequence: 1}, &packet.RetireConnectionID{Sequence: 9}},
				"retiring the packet's own ID":     {&packet.RetireConnectionID{}},
				"ACK_FREQUENCY below the minimum":  {&packet.AckFrequency{MaxDelay: 1000}, &packet.AckFrequency{Sequence: 1, MaxDelay: 999}},
				"ACK_FREQUENCY of 2^14 ms":         {&packet.AckFrequency{MaxDelay: 1000 << 14}},
				"PATH_ACK of an unused path":       {ackOf(1, 0, 0)},
				"PATH_ACK past the limit":          {ackOf(maxPaths, 0, 0)},
				"PATH_ABANDON past the limit":      {&packet.PathAbandon{Path: maxPaths - 1}, &packet.PathAbandon{Path: maxPaths}},
				"PATH_STATUS past the limit":       {&packet.PathStatus{Path: maxPaths - 1}, &packet.PathStatus{Path: 1 << 32}},
				"new ID past the path limit":       {newID(maxPaths-1, 0, 0), newID(maxPaths, 0, 0)},
				"retirement past the path limit":   {&packet.RetireConnectionID{Multipath: true, Path: maxPaths}},
				"MAX_PATH_ID below the first":      {&packet.MaxPathID{Max: maxPaths - 1}, &packet.MaxPathID{Max: maxPaths - 2}},
				"MAX_PATH_ID of 2^32":              {&packet.MaxPathID{Max: 1<<32 - 1}, &packet.MaxPathID{Max: 1 << 32}},
				"PATHS_BLOCKED past the limit":     {&packet.PathsBlocked{Max: maxPaths - 1}, &packet.PathsBlocked{Max: maxPaths}},
				"PATH_CIDS_BLOCKED past the limit": {&packet.PathCIDsBlocked{Path: maxPaths}},
				"PATH_CIDS_BLOCKED past the next":  {&packet.PathCIDsBlocked{Path: 1, NextSequence: 1}, &packet.PathCIDsBlocked{Path: 1, NextSequence: 9}},
			},
			// https://www.rfc-editor.org/rfc/rfc9000#section-7.5
			packet.CryptoBufferExceeded: {"far ahead": {&packet.Crypto{Offset: 4095, Data: zeros(1)}, &packet.Crypto{Offset: 1 << 20, Data: zeros(1)}}},
			// https://www.rfc-editor.org/rfc/rfc9001#section-6-5
			unexpectedMessage:   {"TLS KeyUpdate": {&packet.Crypto{Data: []byte{24, 0, 0, 1, 0}}}},
			packet.NoViablePath: {"abandoning the only path": {&packet.PathAbandon{}}},
		} {
			for name, sequence := range cases {
				t.Run(code.String()+"/"+name, func(t *testing.T) {
					p := connect(t, r)
					_, err := p.conn.OpenStream(false)
					p.must(err)
					for _, f := range sequence {
						p.wantOpen()
						p.send(f)
					}
					p.wantClose(code)
				})
			}
		}
	})
}

func TestCloseNamesTheFrame(t *testing.T) {
	p := connect(t, server)
	p.send(&packet.Ping{}, &packet.StopSending{ID: p.ownStream(0)})
	equal(p, "frame type", p.wantClose(packet.StreamStateError).frame.Frame, packet.TypeStopSending)
}

// https://www.rfc-editor.org/rfc/rfc9000#section-19.7
func TestServerFramesFromAClient(t *testing.T) {
	for _, f := range (frames{&packet.HandshakeDone{}, &packet.NewToken{Token: zeros(1)}}) {
		p := connect(t, server)
		p.send(f)
		p.wantClose(packet.ProtocolViolation)
	}
}

func TestMultipathFramesWithoutMultipath(t *testing.T) {
	for _, f := range (frames{ackOf(1, 0, 0), newID(1, 0, 0), &packet.PathAbandon{}, &packet.PathStatus{}, &packet.MaxPathID{}}) {
		p := connect(t, server, singlePath)
		p.send(f)
		p.wantClose(packet.FrameEncodingError)
	}
}

// https://www.rfc-editor.org/rfc/rfc9000#section-17.3.1
func TestPacketErrors(t *testing.T) {
	bothRoles(t, func(t *testing.T, r role) {
		p := connect(t, r)
		p.send() // no frames
		p.wantClose(packet.ProtocolViolation)

		p = connect(t, r)
		p.flip = 0x08 // a reserved bit
		p.send(&packet.Ping{})
		p.wantClose(packet.ProtocolViolation)

		p = newPeer(t, r)
		p.start()
		p.flip = 0x04
		p.in(packet.Initial).send(&packet.Ping{})
		p.wantClose(packet.ProtocolViolation)
	})
}

// https://www.rfc-editor.org/rfc/rfc9000#section-21.4
func TestOptimisticAckIsCaught(t *testing.T) {
	p := connect(t, server)
	p.open(zeros(1 << 20))
	p.until(func() bool {
		p.ack()
		return len(p.space().received) > 1
	})
	p.wantOpen()
	p.send(ackOf(0, 0, p.space().expected()-1))
	p.wantClose(packet.ProtocolViolation)
}
