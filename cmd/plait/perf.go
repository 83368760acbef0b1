package main

import (
	"fmt"
	"net"
	"sync"

	"github.com/spf13/cobra"

	"github.com/plait-quic/plait/bench/perf"
	"github.com/plait-quic/plait/internal/textfile"
	"github.com/plait-quic/plait/transport"
)

func init() { register(newPerfCommand) }

// defaultDownload is the transfer of a client that is given no size.
const defaultDownload = 100e6

func newPerfCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "perf",
		Short: "Measure bulk transfer, against Plait or another stack's perf",
		Example: `  plait perf server
  plait perf client 127.0.0.1:4443 --insecure --download 1GB`,
	}
	cmd.AddCommand(newPerfServerCommand(), newPerfClientCommand())
	return cmd
}

// addSocketFlags adds the switches that show what offloading is worth.
func addSocketFlags(cmd *cobra.Command) *transport.EndpointConfig {
	sockets := new(transport.EndpointConfig)
	cmd.Flags().BoolVar(&sockets.DisableGSO, "no-gso", false, "send without segmentation offload")
	cmd.Flags().BoolVar(&sockets.DisableGRO, "no-gro", false, "receive without segmentation offload")
	return sockets
}

func newPerfServerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "server",
		Short: "Answer perf clients",
		Long: `Answer perf clients until interrupted. As each connection ends, print what
limited sending on its paths, and the counters of the sockets since the start.

Whoever can reach the address can make the server send without end.`,
		Example: "  plait perf server --listen 127.0.0.1:4443",
		Args:    cobra.NoArgs,
	}
	listen := cmd.Flags().String("listen", "127.0.0.1:4443", "UDP `ADDR` to listen on")
	identity, diagnostics, sockets := addServerTLSFlags(cmd), addEndpointFlags(cmd), addSocketFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		log := logger(cmd)
		tlsConfig, err := identity.config(*listen, log)
		if err != nil {
			return err
		}
		tlsConfig.NextProtos = []string{perf.ALPN}
		config, err := diagnostics.config()
		if err != nil {
			return err
		}
		sockets.Addrs = []string{*listen}
		endpoint, stop, err := startPerfEndpoint(cmd, diagnostics, sockets)
		if err != nil {
			return err
		}
		defer stop()
		listener, err := endpoint.Listen(tlsConfig, config)
		if err != nil {
			return err
		}
		log.Info("listening", "addr", listener.Addr().String())
		var printing sync.Mutex
		return perf.Serve(cmd.Context(), listener, func(conn *transport.Conn) {
			printing.Lock()
			defer printing.Unlock()
			fmt.Fprintf(cmd.OutOrStdout(), "Connection ended: %s\n\n", oneLine(conn.Err().Error()))
			newTransferReport(conn).print(cmd.OutOrStdout())
			fmt.Fprintln(cmd.OutOrStdout())
		})
	}
	return cmd
}

func startPerfEndpoint(cmd *cobra.Command, diagnostics *endpointFlags, sockets *transport.EndpointConfig) (*transport.Endpoint, func(), error) {
	sockets.Logger = logger(cmd)
	stopProfiler, err := diagnostics.startProfiler(sockets.Logger)
	if err != nil {
		return nil, nil, err
	}
	endpoint, err := transport.NewEndpoint(*sockets)
	if err != nil {
		stopProfiler()
		return nil, nil, err
	}
	return endpoint, func() { endpoint.Close(); stopProfiler() }, nil
}

func newPerfClientCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "client ADDR",
		Short: "Upload to a perf server, then download from it",
		Long: `Upload to a perf server, then download from it, on one stream. The time leaves
out the handshake. Each end knows only what limited its own sending, so for a
download see the server's report.`,
		Example: `  plait perf client 127.0.0.1:4443 --insecure --download 1GB
  plait perf client 127.0.0.1:4443 --insecure --upload 1GB --path 127.0.0.2 --path 127.0.0.3`,
		Args: cobra.ExactArgs(1),
	}
	var download, upload textfile.Size
	cmd.Flags().Var(&download, "download", "`SIZE` to fetch (100MB if neither size is given)")
	cmd.Flags().Var(&upload, "upload", "`SIZE` to send")
	trust, diagnostics, sockets := addClientTLSFlags(cmd), addEndpointFlags(cmd), addSocketFlags(cmd)
	paths, asJSON := addPathFlag(cmd), jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		addr := args[0]
		host, _, err := net.SplitHostPort(addr)
		if err != nil {
			return usagef("%w", err)
		}
		if !cmd.Flags().Changed("download") && !cmd.Flags().Changed("upload") {
			download = defaultDownload
		}
		tlsConfig, err := trust.config(host)
		if err != nil {
			return err
		}
		tlsConfig.NextProtos = []string{perf.ALPN}
		config, err := diagnostics.config()
		if err != nil {
			return err
		}
		if config.Paths, err = paths.parse(); err != nil {
			return err
		}
		endpoint, stop, err := startPerfEndpoint(cmd, diagnostics, sockets)
		if err != nil {
			return err
		}
		defer stop()
		conn, err := endpoint.Dial(cmd.Context(), addr, tlsConfig, config)
		if err != nil {
			return explainDial(addr, err)
		}
		elapsed, err := perf.Run(cmd.Context(), conn, int64(download), int64(upload))
		if err != nil {
			return err
		}
		result := perfReport{int64(download), int64(upload), elapsed.Seconds(), newTransferReport(conn)}
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), result)
		}
		result.print(cmd.OutOrStdout())
		return nil
	}
	return cmd
}
