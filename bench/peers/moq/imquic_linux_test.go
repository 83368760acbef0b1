package moq

import (
	"context"
	"crypto/tls"
	"fmt"
	"testing"

	"github.com/plait-quic/plait/moqt"
)

var (
	imquicDrafts = []string{"16", "18"}
	clock        = moqt.FullName{Namespace: moqt.Namespace{"demo", "time"}, Name: "clock"}
)

// imquic starts its publisher or subscriber of the clock, which ticks every second.
func imquic(t *testing.T, name, port, draft string, flags ...string) *program {
	t.Helper()
	for range 5 {
		p := launch(t, peer(t, "IMQUIC", name), "-q -b 127.0.0.1 -r 127.0.0.1 -n demo -n time -N clock -R "+port+" -M "+draft, flags...)
		// Now and then it trips over its own timer as it starts, and never connects.
		if p.await(`Connection established|GLib-CRITICAL`) != "GLib-CRITICAL" {
			return p
		}
		_ = p.cmd.Process.Kill() // or else the test's end does
	}
	t.Fatalf("%s does not start", name)
	return nil
}

func dial(t *testing.T, port string) (context.Context, *moqt.Client) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	client, err := moqt.Dial(ctx, url(port), &tls.Config{InsecureSkipVerify: true}, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { client.Close() })
	return ctx, client
}

func TestImquicsInteropClient(t *testing.T) {
	client := peer(t, "IMQUIC", "moq-interop-test")
	wantSixCases(launch(t, client, "--tls-disable-verify --relay", url(startRelay(t))))
}

// One publisher reaches imquic's subscribers of both drafts, and Plait's.
func TestImquicPublishes(t *testing.T) {
	peer(t, "IMQUIC")
	for _, draft := range imquicDrafts {
		for _, delivery := range []string{"subgroup", "datagram"} {
			t.Run(draft+"/"+delivery, func(t *testing.T) {
				t.Parallel()
				port := startRelay(t)
				imquic(t, "moq-pub", port, draft, "--properties", "--delivery", delivery).await(`Publish Namespace .* accepted`)
				ctx, client := dial(t, port)
				track, err := client.Subscribe(ctx, clock, moqt.SubscribeOptions{})
				if err != nil {
					t.Fatal(err)
				}
				o, err := track.Read(ctx)
				if err != nil || len(o.Payload) == 0 || o.Datagram != (delivery == "datagram") {
					t.Fatalf("got %+v, %v", o, err)
				}
				for _, draft := range imquicDrafts {
					imquic(t, "moq-sub", port, draft, "-t", "text").await(`(?s)(Incoming object[^\n]*payload=2 bytes, properties=2.*){2}`)
				}
			})
		}
	}
}

func TestImquicSubscribes(t *testing.T) {
	peer(t, "IMQUIC")
	for _, draft := range imquicDrafts {
		t.Run(draft, func(t *testing.T) {
			t.Parallel()
			port := startRelay(t)
			ctx, client := dial(t, port)
			track := client.NewWriter(clock, moqt.TrackConfig{})
			if err := client.PublishNamespace(ctx, clock.Namespace); err != nil {
				t.Fatal(err)
			}
			subscriber := imquic(t, "moq-sub", port, draft, "-t", "text")
			subscriber.await(`Subscription \d+ accepted`)
			for i := range uint64(6) {
				o := moqt.Object{Group: i / 2, ID: i % 2, Datagram: i >= 4, Payload: fmt.Appendf(nil, "tick %d", i)}
				if err := track.Write(ctx, o); err != nil {
					t.Fatal(err)
				}
				subscriber.await(fmt.Sprintf(`group=%d, subgroup=0 [^\n]*id=%d, [^\n]*\n  -- tick %d\n`, o.Group, o.ID, i))
			}
			if err := track.Close(ctx); err != nil {
				t.Fatal(err)
			}
			subscriber.await(`(?i)is done`)
		})
	}
}
