package main

import (
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/qlog"
)

// handshakeTimeout is short, because a person is waiting to hear of a wrong address.
const handshakeTimeout = 5 * time.Second

// endpointFlags are the diagnostics that every endpoint offers.
type endpointFlags struct{ qlog, pprof string }

func addEndpointFlags(cmd *cobra.Command) *endpointFlags {
	f := new(endpointFlags)
	cmd.Flags().StringVar(&f.pprof, "pprof", "", "serve Go's profiles over HTTP at this `ADDR`")
	cmd.Flags().StringVar(&f.qlog, "qlog", "", "write a qlog trace of each connection to this `DIR`")
	return f
}

// config returns the configuration for the endpoint's connections.
func (f *endpointFlags) config() (*transport.Config, error) {
	config := &transport.Config{HandshakeTimeout: handshakeTimeout}
	if f.qlog != "" {
		if err := os.MkdirAll(f.qlog, 0o750); err != nil {
			return nil, usagef("--qlog: %w", err)
		}
		config.Qlog = qlog.Dir(f.qlog)
	}
	return config, nil
}

// startProfiler serves profiles, if --pprof asks for them, until stop is called.
func (f *endpointFlags) startProfiler(log *slog.Logger) (stop func(), err error) {
	if f.pprof == "" {
		return func() {}, nil
	}
	listener, err := net.Listen("tcp", f.pprof)
	if err != nil {
		return nil, fmt.Errorf("--pprof: %w", err)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/debug/pprof/", pprof.Index)
	mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("/debug/pprof/symbol", pprof.Symbol)
	mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = server.Serve(listener) }() // it ends with ErrServerClosed
	log.Info("profiling", "url", "http://"+listener.Addr().String()+"/debug/pprof/")
	return func() { _ = server.Close() }, nil
}
