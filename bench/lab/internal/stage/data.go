package stage

import (
	"slices"

	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/netsim"
)

// setUpData gives each trial one connection for its bulk and message flows.
func (r *run) setUpData() error {
	isData := func(l *flowLog) bool { return !isVideo(l) }
	if len(r.trials[0].flows(isData)) == 0 {
		return nil
	}
	s, clients, err := r.newService()
	if err != nil {
		return err
	}
	for _, c := range clients {
		c.flows = c.trial.flows(isData)
	}
	// With a video, it is the video's connection that is sampled.
	return r.serveData(s, clients, !r.hasVideo())
}

func (r *run) hasVideo() bool {
	return slices.ContainsFunc(r.Trials[0].Flows, func(f Flow) bool { return f.Kind == Video })
}

func (r *run) setUpRivals() error {
	if r.rivals == nil {
		return nil
	}
	var clients []*client
	for _, t := range r.trials {
		for _, rival := range t.Rivals {
			c, err := r.addClient(r.rivals, t, []int{rival.Path})
			if err != nil {
				return err
			}
			r.rivals.paths[len(r.rivals.paths)-1].controller = rival.Controller
			log := newFlowLog(Flow{Name: rival.Name, Kind: Bulk}, &r.timeline)
			log.outcome.Rival = true
			c.flows, c.scheduler = []*flowLog{log}, scheduler.MinRTT
			t.rivals, clients = append(t.rivals, log), append(clients, c)
		}
	}
	return r.serveData(r.rivals, clients, false)
}

func (r *run) serveData(s *server, clients []*client, sampled bool) error {
	senders := map[*client]*sender{}
	s.loop().Do(func() {
		for _, c := range clients {
			senders[c] = newSender(s.loop(), c)
		}
	})
	clientTLS, serverTLS := netsim.TLSConfigs("plait-lab")
	config := &transport.Config{Controller: s.controller, Labels: s.labels, KeepAlive: keepAlive}
	err := s.endpoint.Serve(serverTLS, config, func(conn *transport.EventConn) transport.Handler {
		p := s.find(conn.RemoteAddr())
		if p == nil {
			conn.Close(0, "not a client of this run")
			return transport.NopHandler{}
		}
		conn.SetScheduler(p.client.scheduler())
		if sampled {
			p.client.trial.watch(s, conn)
		}
		return senders[p.client]
	})
	for _, c := range clients {
		if err != nil {
			break
		}
		c.loop().Do(func() {
			_, err = c.loop().Dial(c.paths[0].Remote, clientTLS, &transport.Config{Paths: c.paths, KeepAlive: keepAlive}, &receiver{client: c})
		})
	}
	return err
}
