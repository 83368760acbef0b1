package main

import (
	"github.com/spf13/cobra"

	"github.com/plait-quic/plait/momq"
	"github.com/plait-quic/plait/momq/leo"
	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/moqt/relay"
	"github.com/plait-quic/plait/transport"
)

func init() { register(newRelayCommand) }

type relayFlags struct {
	listen   string
	tls      *serverTLSFlags
	endpoint *endpointFlags
}

func newRelayCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "relay",
		Short: "Forward tracks from publishers to subscribers",
		Long: `Run a MoQT relay until it is interrupted. Subscribers may steer objects over
their paths with MoMQ rules. Whoever can reach the relay may publish and subscribe.`,
		Example: "  plait relay --listen 127.0.0.1:4443",
		Args:    cobra.NoArgs,
	}
	f := &relayFlags{tls: addServerTLSFlags(cmd), endpoint: addEndpointFlags(cmd)}
	cmd.Flags().StringVar(&f.listen, "listen", "127.0.0.1:4443", "UDP `ADDR` to listen on")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return f.run(cmd) }
	return cmd
}

func (f *relayFlags) run(cmd *cobra.Command) error {
	log := logger(cmd)
	tlsConf, err := f.tls.config(f.listen, log)
	if err != nil {
		return err
	}
	transportConf, err := f.endpoint.config()
	if err != nil {
		return err
	}
	steering, err := momq.NewServer(&momq.ServerConfig{Annotators: []momq.AnnotatorFactory{leo.Marker(leo.Starlink())}})
	if err != nil {
		return err
	}
	stopProfiler, err := f.endpoint.startProfiler(log)
	if err != nil {
		return err
	}
	defer stopProfiler()
	endpoint, err := transport.NewEndpoint(transport.EndpointConfig{Addrs: []string{f.listen}, Logger: log})
	if err != nil {
		return err
	}
	defer endpoint.Close()

	sessions := &moqt.Config{Transport: transportConf, Extensions: []func(*moqt.Session) moqt.Extension{steering.Extension}}
	r, err := relay.New(endpoint, tlsConf, &relay.Config{Session: sessions, Logger: log})
	if err != nil {
		return err
	}
	log.Info("listening", "url", "moqt://"+endpoint.Addrs()[0].String())
	<-cmd.Context().Done()
	stats := r.Stats()
	log.Info("stopping", "sessions", stats.Sessions, "objects", stats.Objects, "bytes", stats.Bytes)
	return nil
}
