package moqt_test

import (
	"bytes"
	"errors"
	"math"
	"testing"
	"time"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/moqt/internal/moqttest"
	"github.com/plait-quic/plait/moqt/internal/wire"
	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/webtransport"
)

func TestHTTPSURLs(t *testing.T) {
	u, err := moqt.ParseURL("HTTPS://[::1]/a%20b?c#d")
	if want := (moqt.URL{Host: "::1", Port: 443, Path: "/a%20b?c", WebTransport: true}); err != nil || u != want || u.String() != "https://[::1]:443/a%20b?c" {
		t.Errorf("%#v, %v", u, err)
	}
}

func TestASessionOverWebTransport(t *testing.T) {
	p, client := serve(t, nil, moqt.Handler{}), &moqttest.Peer{}
	loop, _ := p.NewClientLoop(moqttest.Link)
	name, payload := moqt.FullName{Namespace: moqt.Namespace{"a"}, Name: "b"}, bytes.Repeat([]byte("x"), 50_000)
	var track *moqt.Track
	h := client.Handler(moqt.Handler{})
	h.Tracks = func(moqt.FullName) *moqt.Track { return track }
	loop.Do(func() {
		track = moqt.NewTrack(loop, name, moqt.TrackConfig{})
		u := moqt.URL{Host: "relay.test", Port: 443, Path: "?token=t", WebTransport: true}
		var err error
		if client.Session, err = moqt.Connect(loop, p.Addr, u, p.ClientTLS, moqttest.Speaking(moqt.Draft(draft()), nil), h); err != nil {
			t.Error(err)
		}
	})
	p.Await("both SETUPs", func() bool { return client.Ready && p.server.Ready })
	if p.server.Draft() != moqt.Draft(draft()) || p.server.Path() != "/?token=t" {
		t.Errorf("the server has %v and the path %q", p.server.Draft(), p.server.Path())
	}

	var objects []moqt.Object
	var ended moqttest.Outcome
	p.server.Do(func() {
		p.server.Session.Subscribe(name, moqt.SubscribeOptions{}, moqt.TrackHandler{OnObject: func(o moqt.Object) { objects = append(objects, o) }, OnEnd: ended.Set})
	})
	p.RunFor(time.Second)
	client.Do(func() {
		err := errors.Join(track.OpenSubgroup(moqt.Subgroup{Group: 1}).Write(moqt.Object{Payload: payload}),
			track.WriteDatagram(moqt.Object{Group: 2, Payload: payload[:500]}))
		if err != nil {
			t.Error(err)
		}
	})
	p.Await("both objects", func() bool { return len(objects) == 2 })
	for _, o := range objects {
		if o.Datagram != (o.Group == 2) || !bytes.Equal(o.Payload, payload[:map[bool]int{true: 500, false: len(payload)}[o.Datagram]]) {
			t.Errorf("group %d has %d bytes", o.Group, len(o.Payload))
		}
	}

	client.Do(func() { client.Close(1<<40, "enough") })
	p.Await("the end", func() bool { return client.Closed.Done && p.server.Closed.Done })
	for _, err := range []error{p.server.Closed.Err, ended.Err} {
		if e, ok := errors.AsType[*moqt.SessionError](err); !ok || *e != (moqt.SessionError{Code: math.MaxUint32, Reason: "enough", Remote: true}) {
			t.Errorf("ended with %v", err)
		}
	}
}

// A browser is a session of WebTransport that sends one SETUP.
type browser struct {
	transport.NopHandler
	web    *webtransport.EventSession
	setup  wire.Setup
	closed moqttest.Outcome
}

func (b *browser) OnClosed(_ *transport.EventConn, err error) { b.closed.Set(err) }

func (b *browser) OnEstablished(*transport.EventConn) {
	open := b.web.OpenUniStream
	if draft().SharesStream() {
		open = b.web.OpenStream
	}
	if control, err := open(nil); err == nil {
		b.setup.FromClient = true
		_, _ = control.Write(encode(&b.setup))
	}
}

func TestSetupOverWebTransportHasNoURL(t *testing.T) {
	for want, b := range map[moqt.SessionCode]*browser{
		moqt.SessionInvalidPath:      {setup: wire.Setup{Path: wire.Some("/")}},
		moqt.SessionInvalidAuthority: {setup: wire.Setup{Authority: wire.Some("relay.test")}},
	} {
		p := serve(t, nil, moqt.Handler{})
		loop, _ := p.NewClientLoop(moqttest.Link)
		loop.Do(func() {
			config := &webtransport.Config{Protocols: []string{"moqt-99", draft().ALPN()}}
			b.web, _ = webtransport.Connect(loop, p.Addr, "https://relay.test", p.ClientTLS, config, b)
		})
		p.Await("the refusal", b.closed.Came)
		if e, ok := errors.AsType[*webtransport.SessionError](b.closed.Err); !ok || e.Code != uint32(want) {
			t.Errorf("got %v, want %v", b.closed.Err, want)
		}
	}
}
