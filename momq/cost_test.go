package momq

import (
	"fmt"
	"testing"
	"time"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/netsim"
)

// paperGroup is a second of the stream of the paper's table 4.
func paperGroup() []*moqt.Outgoing {
	group := []*moqt.Outgoing{object("frame_type=IDR temporal_layer=0 object_id=0")}
	group[0].Size = 230_000
	for id := 1; id < 50; id++ {
		layer, reference := []int{0, 2, 1, 2}[id%4], id-min(id&-id, 4)
		o := object(fmt.Sprintf("frame_type=P temporal_layer=%d object_id=%d depends_on=%d", layer, id, reference))
		o.Size = []int{15_000, 10_000, 8000}[layer]
		group = append(group, o)
	}
	return group
}

// withPaperStream gives run a function that steers the stream's next object by
// the paper's rules, on a connection with two paths. Five frames follow each
// keyframe before it is acknowledged.
func withPaperStream(t testing.TB, run func(next func())) {
	link := netsim.LinkConfig{RTT: 20 * time.Millisecond}
	pair := netsim.NewPair(1, link, link)
	if err := pair.Serve(nil, func(*transport.EventConn) transport.Handler { return transport.NopHandler{} }); err != nil {
		t.Fatal(err)
	}
	conn, err := pair.Dial(nil, transport.NopHandler{})
	if err != nil {
		t.Fatal(err)
	}
	pair.RunFor(time.Second)

	s := steer(t, paperRules())
	s.pending.conn = conn
	var rules []*installedRule
	for _, r := range s.policy.rules {
		rules = append(rules, r.installedRule)
	}
	leo := flag{key: "leo_state", value: "reconf"}
	s.setPolicy(newPolicy(rules, []Annotator{s.pending.annotator(), leo.annotator()}))

	group, now, sent, urgent := paperGroup(), pair.Now(), 0, 0
	conn.Loop().Do(func() {
		run(func() {
			o := group[sent%len(group)]
			o.Group, now = uint64(sent/len(group)), now.Add(20*time.Millisecond)
			sent++
			var d scheduler.Directive
			s.direct(now, o, &d)
			s.queued(o, scheduler.MessageID(sent))
			urgent += int(d.Priority) / 255
			if sent%len(group) == 6 {
				s.pending.onReceipt(transport.Receipt{ID: scheduler.MessageID(sent - 5)})
			}
			if d.Report && o != group[0] {
				s.pending.onReceipt(transport.Receipt{ID: scheduler.MessageID(sent)})
			}
		})
	})
	if want := sent / len(group) * 5; urgent < want || urgent > want+5 {
		t.Errorf("%d of %d frames were urgent", urgent, sent)
	}
}

func TestPaperRulesAllocateNothing(t *testing.T) {
	withPaperStream(t, func(next func()) {
		if allocs := testing.AllocsPerRun(20, func() {
			for range 100 {
				next()
			}
		}); allocs != 0 {
			t.Errorf("%v allocations for two groups", allocs)
		}
	})
}

func BenchmarkPaperRules(b *testing.B) {
	withPaperStream(b, func(next func()) {
		b.ReportAllocs()
		for b.Loop() {
			next()
		}
	})
}
