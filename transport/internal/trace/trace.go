// Package trace writes a connection's events as qlog.
// https://datatracker.ietf.org/doc/html/draft-ietf-quic-qlog-quic-events-02
package trace

import (
	"bufio"
	"errors"
	"io"
	"log/slog"
	"time"

	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport/internal/paths"
	"github.com/plait-quic/plait/transport/internal/recovery"
)

// A Trace is the qlog of one connection.
type Trace struct {
	file   io.Closer
	out    *bufio.Writer
	logger *slog.Logger
	start  time.Time
	record record
	parser packet.Parser
}

// New starts the trace of the connection that a client began with id.
func New(w io.WriteCloser, now time.Time, id []byte, client bool, logger *slog.Logger) *Trace {
	t := &Trace{file: w, out: bufio.NewWriterSize(w, 32<<10), logger: logger, start: now}
	t.begin().word("qlog_version", "0.3").word("qlog_format", "JSON-SEQ").word("title", "Plait").object("trace").
		object("vantage_point").word("type", either(client, "client", "server")).end("}").
		object("common_fields").hex("ODCID", id).hex("group_id", id).word("time_format", "relative").
		millis("reference_time", time.Duration(now.UnixNano())).end("}")
	t.emit()
	return t
}

func either(first bool, a, b string) string {
	if first {
		return a
	}
	return b
}

func (t *Trace) begin() *record {
	const separator = 0x1e // RFC 7464
	t.record = append(t.record[:0], separator, '{')
	return &t.record
}

func (t *Trace) event(now time.Time, name string) *record {
	return t.begin().millis("time", now.Sub(t.start)).word("name", name).object("data")
}

func (t *Trace) emit() {
	_, _ = t.out.Write(*t.record.end("}}\n")) // Close reports the first error
}

// Params records one end's transport parameters.
func (t *Trace) Params(now time.Time, local bool, p *packet.Params) {
	r := t.event(now, "transport:parameters_set").word("owner", either(local, "local", "remote")).
		uint("max_idle_timeout", p.MaxIdleTimeout).uint("max_udp_payload_size", p.MaxUDPPayloadSize).
		uint("ack_delay_exponent", p.AckDelayExponent).uint("max_ack_delay", p.MaxAckDelay).
		uint("active_connection_id_limit", p.ActiveConnIDLimit).uint("initial_max_data", p.MaxData).
		uint("initial_max_stream_data_bidi_local", p.MaxStreamDataBidiLocal).
		uint("initial_max_stream_data_bidi_remote", p.MaxStreamDataBidiRemote).
		uint("initial_max_stream_data_uni", p.MaxStreamDataUni).
		uint("initial_max_streams_bidi", p.MaxStreamsBidi).uint("initial_max_streams_uni", p.MaxStreamsUni).
		bool("disable_active_migration", p.DisableActiveMigration).
		uint("max_datagram_frame_size", p.MaxDatagramFrameSize).bool("reset_stream_at", p.ResetStreamAt)
	if p.MaxPathID != nil {
		r.uint("initial_max_path_id", *p.MaxPathID)
	}
	if p.MinAckDelay != nil {
		r.uint("min_ack_delay", *p.MinAckDelay)
	}
	t.emit()
}

var typeNames = map[packet.Type]string{
	packet.Initial: "initial", packet.Handshake: "handshake", packet.ZeroRTT: "0RTT", packet.OneRTT: "1RTT",
}

// Packet records a packet and its frames.
func (t *Trace) Packet(now time.Time, sent bool, path scheduler.PathID, kind packet.Type, number uint64, size int, payload []byte) {
	r := t.event(now, either(sent, "transport:packet_sent", "transport:packet_received")).uint("path_id", uint64(path)).
		object("header").word("packet_type", typeNames[kind]).uint("packet_number", number).end("}").
		object("raw").int("length", size).end("}").array("frames")
	for len(payload) > 0 {
		frame, _, rest, err := t.parser.Parse(payload)
		if err != nil {
			break
		}
		r.object("").frame(frame).end("}")
		payload = rest
	}
	r.end("]")
	t.emit()
}

// PacketLost records that a packet has been declared lost.
func (t *Trace) PacketLost(now time.Time, path scheduler.PathID, level recovery.Level, number uint64) {
	t.event(now, "recovery:packet_lost").uint("path_id", uint64(path)).object("header").
		word("packet_type", [...]string{"initial", "handshake", "1RTT"}[level]).uint("packet_number", number).end("}")
	t.emit()
}

// Metrics records a path's estimates.
func (t *Trace) Metrics(now time.Time, info *paths.Info) {
	t.event(now, "recovery:metrics_updated").uint("path_id", uint64(info.ID)).
		millis("smoothed_rtt", info.RTT).millis("min_rtt", info.MinRTT).
		int("congestion_window", info.Window).int("bytes_in_flight", info.InFlight)
	t.emit()
}

// Path records a change in a path.
func (t *Trace) Path(now time.Time, info *paths.Info) {
	t.event(now, "connectivity:path_updated").uint("path_id", uint64(info.ID)).word("state", info.State.String()).
		text("local", info.Local.String()).text("remote", info.Remote.String()).bool("backup", info.Backup).int("mtu", info.MTU)
	t.emit()
}

// Close records the end of the connection, and closes the writer.
func (t *Trace) Close(now time.Time, cause error) {
	t.event(now, "connectivity:connection_closed").text("reason", cause.Error())
	t.emit()
	if err := errors.Join(t.out.Flush(), t.file.Close()); err != nil {
		t.logger.Warn("a qlog is incomplete", "error", err)
	}
}
