package daemon

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
)

// newRegistry returns metrics whose names all begin with plait_. No name or
// label in them is a peer's choice.
func newRegistry(report func(scrape)) *prometheus.Registry {
	registry := prometheus.NewRegistry()
	prometheus.WrapRegistererWithPrefix("plait_", registry).MustRegister(
		collector(report), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return registry
}

// A collector reads the counters that the loops keep anyway, when it is asked.
type collector func(scrape)

// Describe is silent, since a reload can change the set of metrics.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(metrics chan<- prometheus.Metric) { c(metrics) }

// A scrape takes the samples of one request.
type scrape chan<- prometheus.Metric

// sample takes labels as name, value, name, value. A name that ends in _total is a counter's.
func (s scrape) sample(name, help string, value float64, labels ...string) {
	kind, constant := prometheus.GaugeValue, prometheus.Labels{}
	if strings.HasSuffix(name, "_total") {
		kind = prometheus.CounterValue
	}
	for i := 0; i < len(labels); i += 2 {
		constant[labels[i]] = strings.ToValidUTF8(labels[i+1], "\uFFFD")
	}
	s <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, constant), kind, value)
}

func (s scrape) count(name, help string, value int64, labels ...string) {
	s.sample(name, help, float64(value), labels...)
}

func (s *service) report(out scrape) {
	s.reportRelay(out)
	s.reportRules(out)
	s.reportPaths(out)
	s.reportSockets(out)
	if s.access != nil {
		for i, reason := range refusalReasons {
			out.count("token_refusals_total", "Requests and rules refused for their tokens.", s.access.refusals[i].Load(), "reason", reason.name)
		}
	}
}

func (s *service) reportRelay(out scrape) {
	r := s.relay.Stats()
	out.count("sessions", "Sessions open.", r.Sessions)
	out.count("namespaces", "Namespaces announced.", r.Namespaces)
	out.count("tracks", "Tracks being relayed.", r.Tracks)
	out.count("subscriptions", "Subscriptions being served.", r.Subscriptions)
	out.count("cache_bytes", "Bytes in the cache.", r.CacheBytes)
	out.count("upstreams", "Upstream relays connected.", r.Upstreams)
	out.count("sessions_accepted_total", "Sessions accepted.", r.SessionsAccepted)
	out.count("sessions_refused_total", "Sessions refused for a limit.", r.SessionsRefused)
	out.count("requests_total", "Requests received.", r.Requests)
	out.count("requests_expired_total", "Standing requests ended because their right lapsed.", r.Expired)
	out.count("fetches_total", "Fetches received.", r.Fetches)
	out.count("cache_fills_total", "Fetches sent to a publisher or an upstream for what the cache lacked.", r.Fills)
	out.count("upstream_dials_total", "Attempts to connect to an upstream.", r.UpstreamDials)
	out.count("received_objects_total", "Objects from publishers and upstreams.", r.Objects)
	out.count("received_payload_bytes_total", "Payload from publishers and upstreams.", r.Bytes)
	out.count("sent_objects_total", "Objects forwarded, once for each subscriber.", r.ObjectsOut)
	out.count("sent_payload_bytes_total", "Payload forwarded, once for each subscriber.", r.BytesOut)
	out.count("too_far_behind_total", "Subscriptions ended for their backlog.", r.TooFarBehind)
}

func (s *service) reportRules(out scrape) {
	m := s.steering.Stats()
	out.count("momq_sessions", "Sessions with MoMQ.", int64(m.Sessions))
	out.count("momq_rules", "Rules that subscribers have installed.", int64(m.Rules))
	for status, n := range m.Answers {
		out.sample("momq_answers_total", "Rule operations answered.", float64(n), "status", strings.ToLower(status.String()))
	}
	for rule, n := range m.Matches {
		out.sample("rule_matches_total", "Objects that an operator's rule matched, once for each subscriber.", float64(n), "rule", rule)
	}
}

func (s *service) reportPaths(out scrape) {
	for l, r := range s.meter.read() {
		by := []string{"label", l.key, "value", l.value}
		out.count("paths_active", "Paths in use, by the operator's label.", int64(r.active), by...)
		out.count("paths_degraded", "Paths that have gone silent.", int64(r.degraded), by...)
		out.count("path_sent_bytes_total", "Bytes of packets sent on paths.", r.bytesSent, by...)
		out.count("path_received_bytes_total", "Bytes of packets received on paths.", r.bytesReceived, by...)
		out.count("path_sent_packets_total", "Packets sent on paths.", r.packetsSent, by...)
		out.count("path_lost_packets_total", "Packets sent on paths and declared lost.", r.packetsLost, by...)
		if r.active > 0 {
			out.sample("path_rtt_seconds", "Mean of the smoothed round trips of the paths in use.", r.rtt.Seconds()/float64(r.active), by...)
		}
	}
}

func (s *service) reportSockets(out scrape) {
	e := s.endpoint.Stats()
	out.count("quic_connections", "QUIC connections.", e.Connections)
	out.count("quic_handshakes", "Handshakes in progress.", e.Handshakes)
	out.count("quic_retries_total", "Clients asked to prove their address.", e.Retries)
	out.count("quic_refusals_total", "Connections refused.", e.Refusals)
	out.count("quic_stateless_resets_total", "Stateless resets sent.", e.StatelessResets)
	out.count("udp_sent_datagrams_total", "UDP datagrams sent.", e.DatagramsSent)
	out.count("udp_received_datagrams_total", "UDP datagrams received.", e.DatagramsReceived)
	out.count("udp_sent_bytes_total", "UDP payload sent.", e.BytesSent)
	out.count("udp_received_bytes_total", "UDP payload received.", e.BytesReceived)
	out.count("udp_send_calls_total", "System calls that send.", e.SendCalls)
	out.count("udp_receive_calls_total", "System calls that receive.", e.ReceiveCalls)
	out.count("udp_receive_drops_total", "Arrivals at a full receive buffer.", e.KernelDrops)
	out.count("udp_send_drops_total", "Datagrams dropped for a full send buffer.", e.SendDrops)
	out.count("udp_send_errors_total", "Sends that the system refused.", e.SendErrors)
}
