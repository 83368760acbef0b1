package moqt_test

import (
	"errors"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/moqt/internal/moqttest"
	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/netsim"
)

var (
	video, audio = moqttest.Name("video"), moqttest.Name("audio")
	slowLink     = netsim.LinkConfig{Rate: 2 * netsim.Mbit, RTT: 20 * time.Millisecond}
)

func TestMain(m *testing.M) { os.Exit(moqttest.RunPerDraft(m)) }

// since18 returns what arrives of a code that draft 16 lacks.
func since18(code moqt.RequestCode) moqt.RequestCode {
	if draft() < 18 {
		return moqt.CodeInternalError
	}
	return code
}

// A pair is a server, which in most tests publishes, and its one client.
type pair struct {
	*moqttest.Network
	server, client *moqttest.Peer
}

type pairConfig struct {
	link                         netsim.LinkConfig
	server, client               *moqt.Config
	serverHandler, clientHandler moqt.Handler
}

func serve(t testing.TB, config *moqt.Config, h moqt.Handler) *pair {
	p := &pair{Network: moqttest.NewNetwork(t, 1, 1), server: &moqttest.Peer{}}
	h = p.server.Handler(h)
	if err := moqt.Serve(p.Server, p.ServerTLS, config, func(s *moqt.Session) moqt.Handler {
		p.server.Session = s
		return h
	}); err != nil {
		t.Fatal(err)
	}
	return p
}

func newPair(t testing.TB, c pairConfig) *pair {
	if c.link.RTT == 0 {
		c.link = moqttest.Link
	}
	p := serve(t, c.server, c.serverHandler)
	p.client = p.Connect(c.link, c.client, c.clientHandler)
	p.Await("SETUP", func() bool { return p.client.Ready && p.server.Ready })
	return p
}

// subscribed returns a track of the server's and the client's subscription to it.
func (p *pair) subscribed(name moqt.FullName, config moqt.TrackConfig, options moqt.SubscribeOptions) (*moqttest.Source, *moqttest.Sink) {
	source := p.server.NewSource(p.T, name, config)
	sink := p.client.Subscribe(p.T, name, options)
	p.Await("an answer", sink.Answered)
	return source, sink
}

func (p *pair) finish(source *moqttest.Source, sink *moqttest.Sink) {
	p.T.Helper()
	source.End()
	p.Await("the end", func() bool { return sink.Ended.Done && source.Delivered.Done })
	if err := source.Delivered.Err; err != nil {
		p.T.Errorf("the end was not delivered: %v", err)
	}
}

func TestSetupCarriesPathAndToken(t *testing.T) {
	p := newPair(t, pairConfig{client: &moqt.Config{Token: []byte("secret")}})
	if path, tokens := p.server.Path(), p.server.Tokens(); path != "/room?x=1" || len(tokens) != 1 || string(tokens[0]) != "secret" {
		t.Errorf("the server sees path %q and tokens %q", path, tokens)
	}
}

func TestIdleSessionStaysOpen(t *testing.T) {
	p := newPair(t, pairConfig{})
	if p.RunFor(5 * time.Minute); p.client.Closed.Done || p.server.Closed.Done {
		t.Errorf("closed with %v and %v", p.client.Closed.Err, p.server.Closed.Err)
	}
}

func TestCloseEndsRequests(t *testing.T) {
	for code, clean := range map[moqt.SessionCode]bool{moqt.SessionNoError: true, moqt.SessionUnauthorized: false} {
		p := newPair(t, pairConfig{})
		_, sink := p.subscribed(video, moqt.TrackConfig{}, moqt.SubscribeOptions{})
		p.server.Do(func() { p.server.Close(code, "why") })
		p.Await("the close", func() bool { return p.client.Closed.Done && p.server.Closed.Done })
		e, _ := errors.AsType[*moqt.SessionError](p.client.Closed.Err)
		if clean && (p.client.Closed.Err != nil || !errors.Is(sink.Ended.Err, moqt.ErrClosed)) ||
			!clean && (e == nil || *e != moqt.SessionError{Code: code, Reason: "why", Remote: true} || !errors.Is(sink.Ended.Err, e)) {
			t.Errorf("code %d: the session ends with %v and its subscription with %v", code, p.client.Closed.Err, sink.Ended.Err)
		}
		late := p.client.Subscribe(t, audio, moqt.SubscribeOptions{})
		if p.Await("a refusal", late.Ended.Came); !errors.Is(late.Ended.Err, moqt.ErrClosed) {
			t.Errorf("a request on a closed session ends with %v", late.Ended.Err)
		}
	}
}

func TestUnreachableServerEndsEarlyRequests(t *testing.T) {
	p := serve(t, nil, moqt.Handler{})
	client := p.Connect(netsim.LinkConfig{Loss: 1}, nil, moqt.Handler{})
	sink := client.Subscribe(t, video, moqt.SubscribeOptions{})
	p.Await("a timeout", client.Closed.Came)
	if !errors.Is(client.Closed.Err, transport.ErrHandshakeTimeout) || !errors.Is(sink.Ended.Err, transport.ErrHandshakeTimeout) {
		t.Errorf("the session ends with %v and its subscription with %v", client.Closed.Err, sink.Ended.Err)
	}
}

func TestRefusals(t *testing.T) {
	p := newPair(t, pairConfig{server: &moqt.Config{MaxRequests: 2}})
	refusal := func(name moqt.FullName) error {
		sink := p.client.Subscribe(t, name, moqt.SubscribeOptions{})
		p.Await("a refusal", sink.Ended.Came)
		return sink.Ended.Err
	}
	moqttest.Refused(t, refusal(video), moqt.CodeDoesNotExist)
	reserved := moqt.FullName{Namespace: moqt.Namespace{".session"}, Name: "x"}
	p.server.NewSource(t, reserved, moqt.TrackConfig{})
	moqttest.Refused(t, refusal(reserved), moqt.CodeDoesNotExist)
	p.server.NewSource(t, video, moqt.TrackConfig{Properties: moqt.Properties(nil).WithUint(0x4000, 1)})
	moqttest.Refused(t, refusal(video), moqt.CodeUnsupportedExtension)
	if err := refusal(moqt.FullName{Namespace: moqt.Namespace{""}}); err == nil || p.client.Closed.Done {
		t.Errorf("a name that cannot be sent gives %v", err)
	}

	var announced moqttest.Outcome
	p.client.Do(func() { p.client.PublishNamespace(video.Namespace, moqt.RequestHandler{OnEnd: announced.Set}) })
	p.Await("a refusal", announced.Came)
	moqttest.Refused(t, announced.Err, moqt.CodeNotSupported)

	p.subscribed(video, moqt.TrackConfig{}, moqt.SubscribeOptions{})
	if p.client.Draft() < 19 {
		moqttest.Refused(t, refusal(video), moqt.CodeDuplicateSubscription)
	}
	p.subscribed(audio, moqt.TrackConfig{}, moqt.SubscribeOptions{})
	moqttest.Refused(t, refusal(moqttest.Name("third")), since18(moqt.CodeExcessiveLoad))
}

func TestUnansweredRequestTimesOut(t *testing.T) {
	var held moqttest.Outcome
	p := newPair(t, pairConfig{serverHandler: moqt.Handler{OnSubscribe: func(pub *moqt.Publication) { pub.SetOnEnd(held.Set) }}})
	sink := p.client.Subscribe(t, video, moqt.SubscribeOptions{})
	p.Await("the publisher hearing of it", held.Came)
	moqttest.Refused(t, sink.Ended.Err, moqt.CodeTimeout)
}

func TestRequestsWaitForCreditAndFreeIt(t *testing.T) {
	p := newPair(t, pairConfig{server: &moqt.Config{Transport: &transport.Config{MaxBidiStreams: 2}}})
	p.server.NewSource(t, video, moqt.TrackConfig{}).WriteGroup(3, 2, 10)
	answers := 0
	for range 50 {
		p.client.Do(func() {
			p.client.TrackStatus(video, func(info moqt.TrackInfo, err error) {
				if answers++; err != nil || info.Largest != (moqt.Location{Group: 3, Object: 1}) {
					t.Errorf("got %+v, %v", info, err)
				}
			})
		})
	}
	p.Await("all answers", func() bool { return answers == 50 })
}

func TestGoAway(t *testing.T) {
	var uri string
	p := newPair(t, pairConfig{clientHandler: moqt.Handler{OnGoAway: func(to string, _ time.Duration) { uri = to }}})
	source, sink := p.subscribed(video, moqt.TrackConfig{}, moqt.SubscribeOptions{})
	p.server.Do(func() { p.server.GoAway("moqt://elsewhere", time.Second) })
	late := p.client.Subscribe(t, audio, moqt.SubscribeOptions{})
	source.WriteGroup(0, 1, 10)
	p.Await("the close", p.client.Closed.Came)
	moqttest.Refused(t, late.Ended.Err, moqt.CodeGoingAway)
	if e, _ := errors.AsType[*moqt.SessionError](p.client.Closed.Err); uri != "moqt://elsewhere" || len(sink.Objects) != 1 || e == nil || e.Code != moqt.SessionGoAwayTimeout {
		t.Errorf("sent to %q with %d objects, and closed with %v", uri, len(sink.Objects), p.client.Closed.Err)
	}
}

func extended(e moqt.Extension) *moqt.Config {
	return &moqt.Config{Extensions: []func(*moqt.Session) moqt.Extension{func(*moqt.Session) moqt.Extension { return e }}}
}

func TestExtensionNeedsBothEnds(t *testing.T) {
	for _, both := range []bool{true, false} {
		var value uint64
		var bodies []string
		var closed bool
		c := pairConfig{server: extended(moqt.Extension{
			Option: 0x10, Value: 1, Messages: []uint64{0x50},
			OnStart: func(v uint64) { value = v },
			OnMessage: func(_ uint64, body []byte) error {
				if bodies = append(bodies, string(body)); len(body) == 0 {
					return &moqt.SessionError{Code: moqt.SessionUnauthorized}
				}
				return nil
			},
			OnClose: func() { closed = true },
		})}
		if both {
			c.client = extended(moqt.Extension{Option: 0x10, Value: 7})
		}
		p := newPair(t, c)
		p.client.Do(func() {
			if err := errors.Join(p.client.SendControl(0x50, []byte("rule")), p.client.SendControl(0x50, nil)); err != nil {
				t.Error(err)
			}
		})
		p.Await("the close", func() bool { return p.client.Closed.Done && p.server.Closed.Done })
		e, _ := errors.AsType[*moqt.SessionError](p.client.Closed.Err)
		if both && (value != 7 || !slices.Equal(bodies, []string{"rule", ""}) || !closed || e.Code != moqt.SessionUnauthorized) ||
			!both && (value != 0 || bodies != nil || closed || e.Code != moqt.SessionProtocolViolation) {
			t.Errorf("offered by both: %v; value %d, messages %q, closed %v with %v", both, value, bodies, closed, e)
		}
	}
}

func TestExtensionDirectsEachObject(t *testing.T) {
	queued := map[scheduler.MessageID]moqt.Outgoing{}
	var acked []moqt.Location
	p := newPair(t, pairConfig{link: slowLink, server: extended(moqt.Extension{
		Direct: func(o *moqt.Outgoing, d *scheduler.Directive) {
			if d.Report = true; o.Name.Name == audio.Name {
				d.Class = scheduler.Critical
			}
		},
		OnQueued: func(o *moqt.Outgoing, _ *scheduler.Directive, id scheduler.MessageID) { queued[id] = *o },
		OnReceipt: func(r transport.Receipt) {
			o := queued[r.ID]
			// 2 Mbit/s carry 250 bytes a millisecond, so the receipt spans the payload.
			if least := time.Duration(o.Size/250) * time.Millisecond; r.Lost || r.Acked.Sub(r.FirstSent) < least {
				t.Errorf("%d bytes have the receipt %+v", o.Size, r)
			}
			acked = append(acked, o.Location())
		},
	})})
	pictures, sink := p.subscribed(video, moqt.TrackConfig{}, moqt.SubscribeOptions{Priority: 1})
	sound, _ := p.subscribed(audio, moqt.TrackConfig{}, moqt.SubscribeOptions{Priority: 2})
	pictures.WriteGroup(0, 2, 100_000)
	sound.WriteDatagram(1, 0)
	p.finish(pictures, sink)
	if want := []moqt.Location{{Group: 1}, {}, {Object: 1}}; !slices.Equal(acked, want) {
		t.Errorf("receipts for %v, want %v", acked, want)
	}
}
