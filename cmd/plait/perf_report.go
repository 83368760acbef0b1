package main

import (
	"fmt"
	"io"
	"text/tabwriter"
	"time"

	"github.com/plait-quic/plait/transport"
)

// perfReport is the result of plait perf client.
type perfReport struct {
	Downloaded int64   `json:"downloaded"`
	Uploaded   int64   `json:"uploaded"`
	Seconds    float64 `json:"seconds"`
	transferReport
}

// transferReport is what one end knows of a transfer.
type transferReport struct {
	Paths   []perfPathReport `json:"paths"`
	Sockets socketReport     `json:"sockets"`
}

type perfPathReport struct {
	pathReport
	Remote      string       `json:"remote"`
	BytesSent   int64        `json:"bytes_sent"`
	PacketsSent int64        `json:"packets_sent"`
	PacketsLost int64        `json:"packets_lost"`
	RTT         float64      `json:"rtt_ms"`
	Window      int          `json:"window"`
	MTU         int          `json:"mtu"`
	Limited     limitsReport `json:"limited_seconds"`
}

type limitsReport struct {
	Window      float64 `json:"window"`
	Pacer       float64 `json:"pacer"`
	FlowControl float64 `json:"flow_control"`
	Application float64 `json:"application"`
	Socket      float64 `json:"socket"`
}

type socketReport struct {
	DatagramsSent     int64   `json:"datagrams_sent"`
	DatagramsReceived int64   `json:"datagrams_received"`
	SendBatch         float64 `json:"datagrams_per_send_call"`
	ReceiveBatch      float64 `json:"datagrams_per_receive_call"`
	GSOSegments       int64   `json:"gso_segments"`
	GROSegments       int64   `json:"gro_segments"`
	KernelDrops       int64   `json:"kernel_drops"`
	SendBlocked       int64   `json:"send_blocked"`
	SendDrops         int64   `json:"send_drops"`
	SendErrors        int64   `json:"send_errors"`
}

func newTransferReport(conn *transport.Conn) transferReport {
	s := conn.Endpoint().Stats()
	r := transferReport{Sockets: socketReport{
		DatagramsSent: s.DatagramsSent, DatagramsReceived: s.DatagramsReceived,
		SendBatch:    float64(s.DatagramsSent) / float64(max(s.SendCalls, 1)),
		ReceiveBatch: float64(s.DatagramsReceived) / float64(max(s.ReceiveCalls, 1)),
		GSOSegments:  s.GSOSegments, GROSegments: s.GROSegments, KernelDrops: s.KernelDrops,
		SendBlocked: s.SendBlocked, SendDrops: s.SendDrops, SendErrors: s.SendErrors,
	}}
	// A server's paths share their local address, so each is reported alone.
	for _, p := range conn.Stats().Paths {
		l := p.Limited
		r.Paths = append(r.Paths, perfPathReport{
			pathReport: pathReports([]transport.PathInfo{p})[0], Remote: p.Remote.String(),
			BytesSent: p.BytesSent, PacketsSent: p.PacketsSent, PacketsLost: p.PacketsLost,
			RTT: float64(p.RTT) / float64(time.Millisecond), Window: p.Window, MTU: p.MTU,
			Limited: limitsReport{l.Window.Seconds(), l.Pacer.Seconds(), l.FlowControl.Seconds(), l.Application.Seconds(), l.Socket.Seconds()},
		})
	}
	return r
}

func (r perfReport) print(w io.Writer) {
	down, up := float64(r.Downloaded)/1e6, float64(r.Uploaded)/1e6
	fmt.Fprintf(w, "Downloaded %.1f MB and uploaded %.1f MB in %.3f s: %.1f Mbit/s\n\n", down, up, r.Seconds, 8*(down+up)/r.Seconds)
	r.transferReport.print(w)
	if r.Downloaded > r.Uploaded {
		fmt.Fprintln(w, "\nThe server's report says what limited the download.")
	}
}

func (r transferReport) print(w io.Writer) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "local\tremote\treceived\tsent\tlost packets\tRTT\twindow\tMTU")
	for _, p := range r.Paths {
		fmt.Fprintf(table, "%s\t%s\t%.1f MB\t%.1f MB\t%d of %d\t%.2f ms\t%d KB\t%d\n", p.Local, p.Remote,
			float64(p.Bytes)/1e6, float64(p.BytesSent)/1e6, p.PacketsLost, p.PacketsSent, p.RTT, p.Window/1000, p.MTU)
	}
	fmt.Fprintln(table, "\nsending limited by\twindow\tpacer\tflow control\tapplication\tsocket")
	for _, p := range r.Paths {
		l := p.Limited
		total := l.Window + l.Pacer + l.FlowControl + l.Application + l.Socket
		fmt.Fprintf(table, "%s > %s", p.Local, p.Remote)
		for _, seconds := range []float64{l.Window, l.Pacer, l.FlowControl, l.Application, l.Socket} {
			fmt.Fprintf(table, "\t%.0f%%", percent(seconds, total))
		}
		fmt.Fprintln(table)
	}
	s := r.Sockets
	fmt.Fprintln(table, "\nsockets\tdatagrams\tper call\toffloaded\tdropped")
	fmt.Fprintf(table, "sent\t%d\t%.1f\t%d by GSO\t%d (buffer full %d times, %d errors)\n",
		s.DatagramsSent, s.SendBatch, s.GSOSegments, s.SendDrops, s.SendBlocked, s.SendErrors)
	fmt.Fprintf(table, "received\t%d\t%.1f\t%d by GRO\t%d by the kernel\n", s.DatagramsReceived, s.ReceiveBatch, s.GROSegments, s.KernelDrops)
	table.Flush()
}

func percent(part, total float64) float64 {
	if total == 0 {
		return 0
	}
	return 100 * part / total
}
