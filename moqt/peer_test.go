package moqt_test

import (
	"bytes"
	"encoding/hex"
	"errors"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/moqt/internal/moqttest"
	"github.com/plait-quic/plait/moqt/internal/wire"
	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport"
)

// A rawPeer is a client that the test plays byte by byte.
type rawPeer struct {
	transport.NopHandler
	*pair
	conn    *transport.EventConn
	control *transport.EventStream
	// The server's request streams, and its others.
	requests, incoming []*transport.EventStream
	ready              bool
	closed             moqttest.Outcome
}

const emptySetup = "af00 0000"

func draft() wire.Draft { return wire.Draft(*moqttest.Draft) }

// only skips a test unless it runs on one of these drafts.
func only(t testing.TB, drafts ...wire.Draft) {
	if !slices.Contains(drafts, draft()) {
		t.Skip("not for", draft().ALPN())
	}
}

// newRawPeer returns a peer of a draft in which each request has a stream.
func newRawPeer(t testing.TB, config *moqt.Config, h moqt.Handler) *rawPeer {
	only(t, 18, 19)
	return dialRaw(t, config, h)
}

func dialRaw(t testing.TB, config *moqt.Config, h moqt.Handler) *rawPeer {
	r := &rawPeer{pair: serve(t, config, h)}
	r.ClientTLS.NextProtos = []string{draft().ALPN()}
	loop, _ := r.NewClientLoop(moqttest.Link)
	var err error
	if loop.Do(func() { r.conn, err = loop.Dial(r.Addr, r.ClientTLS, nil, r) }); err != nil {
		t.Fatal(err)
	}
	r.Await("the handshake", func() bool { return r.ready && r.server.Session != nil })
	return r
}

func (r *rawPeer) OnEstablished(*transport.EventConn)         { r.ready = true }
func (r *rawPeer) OnClosed(_ *transport.EventConn, err error) { r.closed.Set(err) }

func (r *rawPeer) OnStream(s *transport.EventStream) {
	if s.SetHandler(transport.NopStreamHandler{}); s.Bidirectional() {
		r.requests = append(r.requests, s)
	} else {
		r.incoming = append(r.incoming, s)
	}
}

func unhex(s string) []byte {
	b, err := hex.DecodeString(strings.ReplaceAll(s, " ", ""))
	if err != nil {
		panic(err)
	}
	return b
}

func encode(messages ...wire.Message) (b []byte) {
	for _, m := range messages {
		b, _ = draft().AppendMessage(b, m)
	}
	return b
}

// do runs f, and lets what it sent arrive.
func (r *rawPeer) do(f func()) {
	r.conn.Loop().Do(f)
	r.RunFor(50 * time.Millisecond)
}

func (r *rawPeer) write(s *transport.EventStream, b []byte) *transport.EventStream {
	r.do(func() { _, _ = s.Write(b) })
	return s
}

func (r *rawPeer) open(open func(transport.StreamHandler) (*transport.EventStream, error), b []byte) (s *transport.EventStream) {
	var err error
	if r.conn.Loop().Do(func() { s, err = open(transport.NopStreamHandler{}) }); err != nil {
		r.T.Fatal(err)
	}
	return r.write(s, b)
}

func (r *rawPeer) uni(s string) *transport.EventStream { return r.open(r.conn.OpenUniStream, unhex(s)) }

func (r *rawPeer) request(messages ...wire.Message) *transport.EventStream {
	return r.open(r.conn.OpenStream, encode(messages...))
}

func (r *rawPeer) datagram(b []byte) {
	r.do(func() { _, _ = r.conn.SendDatagram(b, scheduler.Order{}, scheduler.Directive{}) })
}

func (r *rawPeer) setup() *rawPeer {
	r.control = r.uni(emptySetup)
	return r
}

// subscription has the server subscribe, and returns the stream of its request.
func (r *rawPeer) subscription(name moqt.FullName) (*moqttest.Sink, *transport.EventStream) {
	sink := r.server.Subscribe(r.T, name, moqt.SubscribeOptions{})
	r.RunFor(50 * time.Millisecond)
	return sink, r.requests[len(r.requests)-1]
}

// answer returns the first message that the server sent on a stream, or nil.
func (r *rawPeer) answer(s *transport.EventStream) (m wire.Message) {
	r.do(func() { m, _, _ = draft().ParseMessage(s.Peek()) })
	return m
}

func (r *rawPeer) expectClosed(code moqt.SessionCode) {
	r.T.Helper()
	if e, ok := errors.AsType[*transport.ApplicationError](r.closed.Err); !ok || e.Code != uint64(code) {
		r.T.Errorf("closed with %v, want code %#x", r.closed.Err, code)
	}
}

func subscribe(id uint64, params wire.Params) *wire.Subscribe {
	return &wire.Subscribe{RequestHead: wire.RequestHead{ID: id, Namespace: video.Namespace, Params: params}, Name: video.Name}
}

// objectHex encodes the rest of a subgroup's first object, after its ID.
func objectHex(group uint64, size int) string {
	o := moqttest.Object(group, 0, size)
	return hex.EncodeToString(wire.AppendBytes(wire.AppendBytes(nil, o.Properties), o.Payload))
}

func TestViolationsCloseTheSession(t *testing.T) {
	const violation = moqt.SessionProtocolViolation
	accepted := func(r *rawPeer, name moqt.FullName) *transport.EventStream {
		_, s := r.subscription(name)
		return r.write(s, encode(&wire.SubscribeOK{}))
	}
	goAway := func(uri string, id uint64) []byte { return encode(&wire.GoAway{URI: uri, Unprocessed: wire.Some(id)}) }
	token := func(action wire.TokenAction) wire.Params { return wire.Params{Tokens: []wire.Token{{Action: action}}} }
	for name, c := range map[string]struct {
		code moqt.SessionCode
		play func(*rawPeer)
	}{
		"no SETUP":              {moqt.SessionControlTimeout, func(r *rawPeer) { r.RunFor(15 * time.Second) }},
		"relative path":         {moqt.SessionMalformedPath, func(r *rawPeer) { r.uni("af00 0003 010178") }},
		"path in the authority": {moqt.SessionMalformedAuthority, func(r *rawPeer) { r.uni("af00 0005 0503682f78") }},
		"second SETUP":          {violation, func(r *rawPeer) { r.uni(emptySetup + emptySetup) }},
		"second control stream": {violation, func(r *rawPeer) { r.setup().uni(emptySetup) }},
		"control stream ends":   {violation, func(r *rawPeer) { r.do(r.setup().control.CloseWrite) }},
		"control stream stops":  {violation, func(r *rawPeer) { r.setup().do(func() { r.incoming[0].StopSending(0) }) }},
		"update of a status": {violation, func(r *rawPeer) {
			r.setup().server.Do(func() { r.server.TrackStatus(video, func(moqt.TrackInfo, error) {}) })
			r.RunFor(time.Second)
			r.write(r.requests[0], encode(&wire.RequestUpdate{}))
		}},
		"request as control":  {violation, func(r *rawPeer) { r.write(r.setup().control, encode(subscribe(0, wire.Params{}))) }},
		"client's GOAWAY URI": {violation, func(r *rawPeer) { r.write(r.setup().control, goAway("u", 1)) }},
		"second GOAWAY":       {violation, func(r *rawPeer) { r.write(r.setup().control, append(goAway("", 1), goAway("", 1)...)) }},
		"GOAWAY's parity": {moqt.SessionInvalidRequestID, func(r *rawPeer) {
			only(r.T, 18)
			r.write(r.setup().control, goAway("", 0))
		}},
		"redirect of a namespace to a track": {violation, func(r *rawPeer) {
			r.setup().server.Do(func() { r.server.PublishNamespace(video.Namespace, moqt.RequestHandler{}) })
			r.RunFor(time.Second)
			r.write(r.requests[0], encode(&wire.RequestError{Code: wire.CodeRedirect, Redirect: wire.Redirect{Name: "x"}}))
		}},
		"update by the publisher": {violation, func(r *rawPeer) { r.write(accepted(r.setup(), video), encode(&wire.RequestUpdate{})) }},
		"unknown stream":          {violation, func(r *rawPeer) { r.setup().uni("07") }},
		"unknown datagram":        {violation, func(r *rawPeer) { r.setup().datagram(unhex("10")) }},
		"answer as request":       {violation, func(r *rawPeer) { r.setup().request(&wire.RequestOK{}) }},
		"ID's parity":             {moqt.SessionInvalidRequestID, func(r *rawPeer) { r.setup().request(subscribe(1, wire.Params{})) }},
		"repeated ID": {moqt.SessionInvalidRequestID, func(r *rawPeer) {
			r.setup().request(subscribe(4, wire.Params{}))
			r.request(subscribe(4, wire.Params{}))
		}},
		"token registered": {moqt.SessionTokenCacheOverflow, func(r *rawPeer) { r.setup().request(subscribe(0, token(wire.RegisterAlias))) }},
		"token's alias":    {moqt.SessionUnknownTokenAlias, func(r *rawPeer) { r.setup().request(subscribe(0, token(wire.UseAlias))) }},
		"half a message":   {violation, func(r *rawPeer) { r.do(r.setup().open(r.conn.OpenStream, unhex("03 00")).CloseWrite) }},
		"second answer":    {violation, func(r *rawPeer) { r.write(accepted(r.setup(), video), encode(&wire.SubscribeOK{})) }},
		"alias in use": {moqt.SessionDuplicateAlias, func(r *rawPeer) {
			accepted(r.setup(), video)
			accepted(r, audio)
		}},
		"half an object": {violation, func(r *rawPeer) {
			accepted(r.setup(), video)
			r.do(r.uni("30 00 00 00 05 abcd").CloseWrite)
		}},
		"NAMESPACE_DONE first": {violation, func(r *rawPeer) {
			r.setup().server.Do(func() { r.server.SubscribeNamespace(nil, moqt.PrefixHandler{}) })
			r.RunFor(time.Second)
			r.write(r.requests[0], encode(&wire.RequestOK{}, &wire.Namespace{Done: true}))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRawPeer(t, nil, moqt.Handler{})
			c.play(r)
			r.expectClosed(c.code)
		})
	}
}

func TestMessagesMayComeInAnyOrder(t *testing.T) {
	r := newRawPeer(t, nil, moqt.Handler{})
	r.server.NewSource(t, video, moqt.TrackConfig{}).WriteGroup(0, 1, 10)
	// A joining fetch overtakes its subscription, and both overtake SETUP.
	fetch := r.request(&wire.Fetch{RequestHead: wire.RequestHead{ID: 2}, Kind: wire.RelativeJoining})
	r.control = r.uni("af")
	for _, b := range unhex(emptySetup)[1:] {
		r.write(r.control, []byte{b})
	}
	if m := r.answer(fetch); m != nil {
		t.Fatalf("answered with %+v before the subscription came", m)
	}
	sub := r.request(subscribe(0, wire.Params{}))
	_, subscribed := r.answer(sub).(*wire.SubscribeOK)
	if _, fetched := r.answer(fetch).(*wire.FetchOK); !subscribed || !fetched {
		t.Errorf("answers %+v and %+v", r.answer(sub), r.answer(fetch))
	}
}

func TestObjectsMayOvertakeTheirAnswer(t *testing.T) {
	r := newRawPeer(t, nil, moqt.Handler{}).setup()
	sink, request := r.subscription(video)
	// One byte at a time, so that every field spans two packets.
	stream := r.uni("31")
	for _, b := range unhex("07 00 00" + objectHex(0, 3)) {
		r.write(stream, []byte{b})
	}
	r.do(stream.CloseWrite)
	o := moqttest.Object(1, 0, 5)
	r.datagram(append(wire.AppendBytes(unhex("0d 07 01"), o.Properties), o.Payload...))
	r.datagram(unhex("f0132b3e29 0000")) // padding
	r.uni("f0132b3e28 0000")
	r.RunFor(3 * time.Second)

	// PUBLISH_DONE may overtake a stream too.
	priority := moqt.Properties(nil).WithUint(wire.PropertyPriority, 42)
	r.write(request, encode(&wire.SubscribeOK{Alias: 7, Properties: priority}, &wire.PublishDone{Status: 2, Streams: 2}))
	r.do(request.CloseWrite)
	r.RunFor(3 * time.Second)
	stream = r.uni("31")
	for _, b := range unhex("07 02 00" + objectHex(2, 3)) {
		r.write(stream, []byte{b})
	}
	r.do(stream.CloseWrite)
	r.RunFor(time.Second)
	sink.Expect(moqttest.Grid(0, 2, 1))
	if !sink.Ended.Done || sink.Objects[0].Priority != 42 || sink.Objects[1].Priority != 42 {
		t.Errorf("ended: %v, with objects %+v", sink.Ended.Done, sink.Objects)
	}
}

func TestWaitingHasLimits(t *testing.T) {
	r := newRawPeer(t, nil, moqt.Handler{}).setup()
	stray := r.uni("30 63 00 00 01 ab")
	sink, request := r.subscription(video)
	r.write(request, encode(&wire.SubscribeOK{}, &wire.PublishDone{Status: 2, Streams: 1<<62 - 1}))
	orphan := r.request(&wire.Fetch{Kind: wire.RelativeJoining, Joins: 8})
	r.RunFor(15 * time.Second)
	if !sink.Ended.Done || sink.Ended.Err != nil {
		t.Errorf("a subscription with an unknown stream count: %+v", sink.Ended)
	}
	if stray.WriteErr() == nil {
		t.Error("a stream of an unknown alias is held for good")
	}
	if e, ok := r.answer(orphan).(*wire.RequestError); !ok || e.Code != uint64(moqt.CodeInvalidJoin) {
		t.Errorf("a fetch that joins nothing is answered with %+v", r.answer(orphan))
	}
}

func TestPublisherMayLeaveRightAfterTheEnd(t *testing.T) {
	for streams, whole := range map[uint64]bool{1<<62 - 1: true, 1: false} {
		r := newRawPeer(t, nil, moqt.Handler{}).setup()
		sink, request := r.subscription(video)
		r.write(request, encode(&wire.SubscribeOK{}, &wire.PublishDone{Status: 2, Streams: streams}))
		r.do(func() { r.conn.Close(0, "") })
		if !sink.Ended.Done || whole != (sink.Ended.Err == nil) {
			t.Errorf("with no stream of %d: %+v", streams, sink.Ended)
		}
	}
}

// Any request but TRACK_STATUS may be updated, even before it is answered, and a
// FIN cancels only those for a prefix, and only in draft 18.
func TestUpdateAndFin(t *testing.T) {
	head := wire.RequestHead{Namespace: video.Namespace, Params: wire.Params{Tokens: []wire.Token{{Action: wire.UseValue, Value: []byte("t")}}}}
	for _, first := range []wire.Request{
		&wire.Subscribe{RequestHead: head}, &wire.Publish{RequestHead: head}, &wire.Fetch{RequestHead: head, Kind: wire.Standalone},
		&wire.PublishNamespace{RequestHead: head}, &wire.SubscribeNamespace{RequestHead: head},
	} {
		var accept func()
		var ended moqttest.Outcome
		hold := func(request interface {
			SetOnEnd(func(error))
			Tokens() [][]byte
		}, f func()) {
			if tokens := request.Tokens(); len(tokens) != 1 || string(tokens[0]) != "t" {
				t.Errorf("%T has the tokens %q", first, tokens)
			}
			request.SetOnEnd(ended.Set)
			accept = f
		}
		r := newRawPeer(t, nil, moqt.Handler{
			OnSubscribe: func(p *moqt.Publication) {
				hold(p, func() { p.Accept(moqt.NewTrack(p.Session().Loop(), video, moqt.TrackConfig{})) })
			},
			OnPublish: func(s *moqt.Subscription) {
				hold(s, func() { s.Accept(moqt.SubscribeOptions{}, moqt.TrackHandler{OnEnd: ended.Set}) })
			},
			OnFetch:              func(f *moqt.FetchRequest) { hold(f, func() { f.Accept(moqt.FetchInfo{}) }) },
			OnPublishNamespace:   func(a *moqt.Announcement) { hold(a, a.Accept) },
			OnSubscribeNamespace: func(p *moqt.PrefixRequest) { hold(p, func() { p.Accept(nil) }) },
		}).setup()
		s := r.request(first, &wire.RequestUpdate{ID: 2})
		if m := r.answer(s); m != nil {
			t.Errorf("%T: the update is answered first, with %+v", first, m)
		}
		r.server.Do(accept)
		r.write(s, encode(&wire.RequestUpdate{ID: 4}))
		r.do(s.CloseWrite)
		_, prefix := first.(*wire.SubscribeNamespace)
		_, publish := first.(*wire.Publish) // which owes a PUBLISH_DONE
		if ended.Done != (prefix && draft() == 18 || publish) || r.closed.Done {
			t.Errorf("%T: after a FIN the request has %+v and the session %+v", first, ended, r.closed)
		}
		r.do(func() {
			if got := s.Peek(); !publish && !bytes.HasSuffix(got, encode(&wire.RequestOK{}, &wire.RequestOK{})) {
				t.Errorf("%T is answered with %x", first, got)
			}
		})
	}
}

func TestPrefixMayChange(t *testing.T) {
	r := newRawPeer(t, nil, moqt.Handler{OnSubscribeNamespace: func(p *moqt.PrefixRequest) {
		p.Accept(func() { p.Announce(video.Namespace, true) })
	}}).setup()
	update := func(id uint64, field string) wire.Message {
		return &wire.RequestUpdate{ID: id, Params: wire.Params{Prefix: wire.Some([]string{field})}}
	}
	r.request(&wire.SubscribeNamespace{RequestHead: wire.RequestHead{Namespace: []string{"taken"}}})
	s := r.request(&wire.SubscribeNamespace{RequestHead: wire.RequestHead{ID: 2, Namespace: []string{"old"}}}, update(4, "live"), update(6, "taken"))
	want := encode(&wire.RequestOK{}, &wire.RequestOK{}, &wire.Namespace{Suffix: []string{"show"}}, &wire.RequestError{Code: uint64(moqt.CodePrefixOverlap)})
	r.do(func() {
		if got := s.Peek(); !bytes.Equal(got, want) {
			t.Errorf("got %x, want %x", got, want)
		}
	})
}

func TestMalformedTrackEndsOnlyItsRequests(t *testing.T) {
	for name, stream := range map[string]string{
		"broken properties":  "31 00 00 00 02 0109 01 ab",
		"mandatory property": "31 00 00 00 04 c0400001 01 ab",
		"gap below zero":     "31 00 00 00 02 3c01 01 ab",
		"two gaps":           "31 00 00 00 04 3e00 0000 01 ab",
		"object after end":   "30 00 00 00 00 04  00 01 ab",
	} {
		r := newRawPeer(t, nil, moqt.Handler{}).setup()
		sink, request := r.subscription(video)
		r.write(request, encode(&wire.SubscribeOK{}))
		fetch, other := r.server.Fetch(t, video, moqt.FetchOptions{}), r.server.Fetch(t, audio, moqt.FetchOptions{})
		r.uni(stream)
		moqttest.EndedWith(t, sink.Ended.Err, moqt.DoneMalformedTrack)
		moqttest.EndedWith(t, fetch.Ended.Err, moqt.DoneMalformedTrack)
		if r.closed.Done || other.Ended.Done || len(sink.Objects) > 0 {
			t.Errorf("%s: %d objects, and the session ended with %v", name, len(sink.Objects), r.closed.Err)
		}
	}
}

func TestDeclaredSizeAllocatesNothing(t *testing.T) {
	r := newRawPeer(t, nil, moqt.Handler{}).setup()
	_, request := r.subscription(video)
	r.write(request, encode(&wire.SubscribeOK{}))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for range 10 {
		r.uni("30 00 00 00 e1000000 ab") // 16 MiB
	}
	runtime.ReadMemStats(&after)
	if n := after.TotalAlloc - before.TotalAlloc; n > 4<<20 || r.closed.Done {
		t.Errorf("ten bytes of payload cost %d, and the session ended with %v", n, r.closed.Err)
	}
}

func TestUnreadControlMessagesAreBounded(t *testing.T) {
	r := newRawPeer(t, nil, moqt.Handler{}).setup()
	sent := 0
	for body := make([]byte, 60_000); sent < 64<<20 && !r.server.Closed.Done; sent += len(body) {
		r.server.Do(func() { _ = r.server.SendControl(0x50, body) })
	}
	r.RunFor(time.Second)
	if e, ok := errors.AsType[*moqt.SessionError](r.server.Closed.Err); !ok || e.Code != moqt.SessionControlTimeout {
		t.Errorf("after %d bytes the session ends with %v", sent, r.server.Closed.Err)
	}
}
