package trace

import (
	"slices"

	"github.com/plait-quic/plait/packet"
)

func (r *record) kind(name string) *record { return r.word("frame_type", name) }

func (r *record) streamType(uni bool) *record {
	return r.word("stream_type", either(uni, "unidirectional", "bidirectional"))
}

// ofPath names a frame that has a multipath form.
func (r *record) ofPath(name string, multipath bool, path uint64) *record {
	if multipath {
		return r.kind("path_"+name).uint("path_id", path)
	}
	return r.kind(name)
}

// frame writes a frame's fields. Tokens are secrets, and data is the
// application's, so only their sizes are recorded.
func (r *record) frame(frame packet.Frame) *record {
	switch f := frame.(type) {
	case *packet.Stream:
		r.kind("stream").uint("stream_id", f.ID).uint("offset", f.Offset).int("length", len(f.Data)).bool("fin", f.Fin)
	case *packet.Ack:
		r.ack(f)
	case *packet.Padding:
		r.kind("padding").int("payload_length", f.Len)
	case *packet.Ping:
		r.kind("ping")
	case *packet.Crypto:
		r.kind("crypto").uint("offset", f.Offset).int("length", len(f.Data))
	case *packet.Datagram:
		r.kind("datagram").int("length", len(f.Data))
	case *packet.NewToken:
		r.kind("new_token").object("token").int("length", len(f.Token)).end("}")
	case *packet.HandshakeDone:
		r.kind("handshake_done")
	case *packet.ConnectionClose:
		r.kind("connection_close").word("error_space", either(f.Application, "application", "transport")).
			uint("error_code", f.Code).text("reason", string(f.Reason))
	case *packet.AckFrequency:
		r.kind("ack_frequency").uint("sequence_number", f.Sequence).uint("ack_eliciting_threshold", f.Threshold).
			uint("request_max_ack_delay", f.MaxDelay).uint("reordering_threshold", f.Reordering)
	case *packet.ImmediateAck:
		r.kind("immediate_ack")

	case *packet.ResetStream:
		r.kind(either(f.ReliableSize > 0, "reset_stream_at", "reset_stream")).uint("stream_id", f.ID).
			uint("error_code", f.Code).uint("final_size", f.FinalSize).uint("reliable_size", f.ReliableSize)
	case *packet.StopSending:
		r.kind("stop_sending").uint("stream_id", f.ID).uint("error_code", f.Code)
	case *packet.MaxData:
		r.kind("max_data").uint("maximum", f.Max)
	case *packet.MaxStreamData:
		r.kind("max_stream_data").uint("stream_id", f.ID).uint("maximum", f.Max)
	case *packet.MaxStreams:
		r.kind("max_streams").streamType(f.Uni).uint("maximum", f.Max)
	case *packet.DataBlocked:
		r.kind("data_blocked").uint("limit", f.Max)
	case *packet.StreamDataBlocked:
		r.kind("stream_data_blocked").uint("stream_id", f.ID).uint("limit", f.Max)
	case *packet.StreamsBlocked:
		r.kind("streams_blocked").streamType(f.Uni).uint("limit", f.Max)

	case *packet.NewConnectionID:
		r.ofPath("new_connection_id", f.Multipath, f.Path).uint("sequence_number", f.Sequence).
			uint("retire_prior_to", f.RetirePriorTo).hex("connection_id", f.ID.Bytes())
	case *packet.RetireConnectionID:
		r.ofPath("retire_connection_id", f.Multipath, f.Path).uint("sequence_number", f.Sequence)
	case *packet.PathChallenge:
		r.kind("path_challenge").hex("data", f.Data[:])
	case *packet.PathResponse:
		r.kind("path_response").hex("data", f.Data[:])
	case *packet.PathAbandon:
		r.kind("path_abandon").uint("path_id", f.Path).uint("error_code", uint64(f.Code))
	case *packet.PathStatus:
		r.kind(either(f.Backup, "path_status_backup", "path_status_available")).uint("path_id", f.Path).
			uint("path_status_sequence_number", f.Sequence)
	case *packet.MaxPathID:
		r.kind("max_path_id").uint("maximum_path_id", f.Max)
	case *packet.PathsBlocked:
		r.kind("paths_blocked").uint("maximum_path_id", f.Max)
	case *packet.PathCIDsBlocked:
		r.kind("path_cids_blocked").uint("path_id", f.Path).uint("next_sequence_number", f.NextSequence)
	}
	return r
}

func (r *record) ack(f *packet.Ack) {
	r.ofPath("ack", f.Multipath, f.Path).array("acked_ranges")
	for _, span := range slices.Backward(f.Ranges) {
		r.array("").uint("", span.Smallest).uint("", span.Largest).end("]")
	}
	if r.end("]"); f.HasECN {
		r.uint("ect0", f.ECN.ECT0).uint("ect1", f.ECN.ECT1).uint("ce", f.ECN.CE)
	}
}
