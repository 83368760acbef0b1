package main

import (
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"time"

	"github.com/spf13/cobra"
)

// endpointFlags are the diagnostics that every endpoint offers.
type endpointFlags struct{ pprof string }

func addEndpointFlags(cmd *cobra.Command) *endpointFlags {
	f := new(endpointFlags)
	cmd.Flags().StringVar(&f.pprof, "pprof", "", "serve Go's profiles over HTTP at this `ADDR`")
	return f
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
