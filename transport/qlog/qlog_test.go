package qlog_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/netsim"
	"github.com/plait-quic/plait/transport/qlog"
)

func ExampleDir() {
	_ = transport.Config{Qlog: qlog.Dir("traces")}
}

type event struct {
	Name string
	Data struct {
		PathID *int `json:"path_id"`
		Frames []struct {
			Type string `json:"frame_type"`
		}
	}
}

func TestATraceIsJSONWithPathIDs(t *testing.T) {
	const reason = "\"quoted\"\n\x1e{}"
	dir := filepath.Join(t.TempDir(), "new")
	link := netsim.LinkConfig{Rate: 10 * netsim.Mbit, RTT: 20 * time.Millisecond, Loss: 0.02}
	pair := netsim.NewPair(1, link, link)
	var keys bytes.Buffer
	pair.ClientTLS.KeyLogWriter = &keys
	config := &transport.Config{Qlog: qlog.Dir(dir)}
	if err := pair.Serve(config, func(*transport.EventConn) transport.Handler { return transport.NopHandler{} }); err != nil {
		t.Fatal(err)
	}
	conn, err := pair.Dial(config, transport.NopHandler{})
	if err != nil {
		t.Fatal(err)
	}
	pair.RunFor(2 * time.Second)
	conn.Loop().Do(func() {
		s, _ := conn.OpenStream(nil)
		_, _ = s.Write(make([]byte, 500_000))
	})
	pair.RunFor(2 * time.Second)
	conn.Loop().Do(func() { conn.Close(1, reason) })
	pair.RunFor(time.Second)
	pair.Close()

	seen := map[string]bool{}
	files, _ := filepath.Glob(filepath.Join(dir, "*.sqlog"))
	for _, file := range files {
		data, _ := os.ReadFile(file)
		for record := range bytes.SplitSeq(data[1:], []byte{0x1e}) {
			var e event
			if err := json.Unmarshal(record, &e); err != nil {
				t.Fatalf("%v in %s", err, record)
			}
			seen[e.Name] = true
			for _, f := range e.Data.Frames {
				seen[f.Type] = seen[f.Type] || *e.Data.PathID == 1
			}
		}
	}
	for _, want := range []string{
		"transport:parameters_set", "transport:packet_received", "recovery:packet_lost", "recovery:metrics_updated",
		"connectivity:path_updated", "connectivity:connection_closed", "stream", "path_ack", "path_challenge",
	} {
		if !seen[want] {
			t.Errorf("no %s, or none on path 1, in %d files", want, len(files))
		}
	}
	if !strings.Contains(keys.String(), "CLIENT_TRAFFIC_SECRET_0") {
		t.Error("no keys were logged")
	}
}
