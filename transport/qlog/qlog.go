// Package qlog says where traces of connections go.
//
// A trace is qlog 0.3 in JSON text sequences, which qvis reads. Packet, loss and
// metric events carry a path_id, and frames of the multipath extension are
// spelled out. Traces are written on the connection's loop, so they slow it.
//
// The package imports nothing else of Plait's.
package qlog

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// Dir returns a value for transport.Config.Qlog that writes each connection to
// its own file in dir, which is made if need be. A file is named for the
// connection ID that the client began with, so the two ends' names match.
func Dir(dir string) func(id []byte, client bool) (io.WriteCloser, error) {
	return func(id []byte, client bool) (io.WriteCloser, error) {
		if err := os.MkdirAll(dir, 0o750); err != nil {
			return nil, err
		}
		end := "server"
		if client {
			end = "client"
		}
		// A client chooses its ID, and must not be able to overwrite another's trace.
		return os.OpenFile(filepath.Join(dir, fmt.Sprintf("%x_%s.sqlog", id, end)), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	}
}
