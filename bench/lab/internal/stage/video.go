package stage

import (
	"crypto/tls"
	"time"

	"github.com/plait-quic/plait/momq"
	"github.com/plait-quic/plait/momq/leo"
	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/moqt/relay"
	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/netsim"
)

var (
	namespace = moqt.Namespace{"plait", "lab"}
	relayURL  = moqt.URL{Host: "netsim.test", Port: 4443}
)

// subscribeWait is how long the relay holds a subscription for the publisher.
const subscribeWait = time.Minute

// A programme is what a run's publisher sends.
type programme interface {
	// publish is called on the publisher's loop. It calls connect once.
	publish(loop *transport.Loop, connect func(tracks func(moqt.FullName) *moqt.Track) (*moqt.Session, error)) error
	// subscribe is called on the loop of a trial's session, once it is ready.
	subscribe(t *trial, session *moqt.Session)
}

// setUpVideo connects a publisher to a relay, and the relay to each trial's subscriber.
func (r *run) setUpVideo() error {
	if !r.hasVideo() {
		return nil
	}
	s, clients, err := r.newService()
	if err != nil {
		return err
	}
	clientTLS, serverTLS := netsim.TLSConfigs()
	if err := r.startRelay(s, serverTLS); err != nil {
		return err
	}
	var p programme = svc{r}
	if r.Media != nil {
		p = recording{r}
	}
	err = r.startPublisher(s, clientTLS, p)
	for _, c := range clients {
		if err != nil {
			break
		}
		c.loop().Do(func() { err = startSubscriber(c, clientTLS, p) })
	}
	return err
}

// startRelay gives the marker Starlink's published schedule, whatever outages
// the links really have. The labels reach the relay from the subscriber.
func (r *run) startRelay(s *server, serverTLS *tls.Config) (err error) {
	schedule := leo.Starlink()
	schedule.Offset = (schedule.Offset + r.clockShift()%schedule.Period + schedule.Period) % schedule.Period
	steering := map[*trial]*momq.Server{}
	for _, t := range r.trials {
		config := &momq.ServerConfig{Annotators: []momq.AnnotatorFactory{leo.Marker(schedule)}, Scheduler: t.Scheduler}
		if steering[t], err = momq.NewServer(config); err != nil {
			return err
		}
	}
	forSubscribers := func(extension func(*trial, *moqt.Session) moqt.Extension) func(*moqt.Session) moqt.Extension {
		return func(session *moqt.Session) moqt.Extension {
			if p := s.find(session.Conn().RemoteAddr()); p != nil {
				return extension(p.client.trial, session)
			}
			return moqt.Extension{}
		}
	}
	_, err = relay.New(s.endpoint, serverTLS, &relay.Config{Session: &moqt.Config{
		Transport: &transport.Config{Controller: s.controller},
		Extensions: []func(*moqt.Session) moqt.Extension{
			forSubscribers(func(t *trial, session *moqt.Session) moqt.Extension { return steering[t].Extension(session) }),
			forSubscribers(func(t *trial, session *moqt.Session) moqt.Extension {
				session.Conn().SetScheduler(t.Scheduler())
				t.watch(s, session.Conn())
				return probe(t)
			}),
		},
	}})
	return err
}

// probe gives each frame its flow's class, and measures its completion time.
func probe(t *trial) moqt.Extension {
	type frame struct {
		log   *flowLog
		index int
	}
	sent := map[scheduler.MessageID]frame{}
	return moqt.Extension{
		Direct: func(o *moqt.Outgoing, d *scheduler.Directive) {
			if log := t.track(o.Name.Name, false); log != nil {
				d.Class, d.Report = log.Class, true
			}
		},
		OnQueued: func(o *moqt.Outgoing, _ *scheduler.Directive, id scheduler.MessageID) {
			if log := t.track(o.Name.Name, false); log != nil {
				if i, ok := log.frame(o.Location()); ok {
					sent[id] = frame{log, i}
				}
			}
		},
		OnReceipt: func(r transport.Receipt) {
			if f, ok := sent[r.ID]; ok && !r.Lost {
				f.log.completed(f.index, r.Acked.Sub(r.FirstSent))
			}
			delete(sent, r.ID)
		},
	}
}

func (r *run) startPublisher(s *server, clientTLS *tls.Config, p programme) error {
	endpoint, _, err := r.bed.newClient(s, nil)
	if err != nil {
		return err
	}
	loop := endpoint.Loops()[0]
	loop.Do(func() {
		err = p.publish(loop, func(tracks func(moqt.FullName) *moqt.Track) (*moqt.Session, error) {
			config := &moqt.Config{Transport: &transport.Config{Controller: r.bed.firstHop()}}
			return moqt.Connect(loop, s.addr, relayURL, clientTLS, config, moqt.Handler{Tracks: tracks, OnClose: r.publisherFailed})
		})
	})
	return err
}

func (r *run) publisherFailed(err error) {
	for _, t := range r.trials {
		t.fail("the publisher", err)
	}
}

func startSubscriber(c *client, clientTLS *tls.Config, p programme) (err error) {
	t := c.trial
	var session *momq.Client
	config := &momq.ClientConfig{Session: &moqt.Config{Transport: &transport.Config{Paths: c.paths}}, Rules: t.Rules}
	session, err = momq.Connect(c.loop(), c.paths[0].Remote, relayURL, clientTLS, config, moqt.Handler{
		OnReady: func(s *moqt.Session) {
			t.fail("the rules", session.Err())
			p.subscribe(t, s)
		},
		OnClose: func(err error) { t.fail("the subscriber's session", err) },
	})
	return err
}
