package webtransport_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"io"
	"math"
	"net/http"
	"sync"
	"testing"
	"time"

	wtgo "github.com/quic-go/webtransport-go"
)

// exchange sends bytes on a new stream, and checks them where they arrive, and back if they can go back.
func exchange(t *testing.T, from, to *end, bidirectional bool, size int) {
	sent := make([]byte, size)
	rand.Read(sent)
	var writers sync.WaitGroup
	defer writers.Wait()
	carry := func(w io.WriteCloser, r func() io.Reader) {
		writers.Go(func() {
			must(w.Write(sent))
			w.Close()
		})
		if got, err := io.ReadAll(r()); err != nil || !bytes.Equal(got, sent) {
			t.Fatalf("%d of %d bytes arrived: %v", len(got), size, err)
		}
	}
	var far stream
	near := from.open(bidirectional)
	carry(near, func() io.Reader { far = to.accept(bidirectional); return far })
	if bidirectional {
		carry(far, func() io.Reader { return near })
	}
}

func TestStreams(t *testing.T) {
	everyWay(t, meeting{}, func(t *testing.T, from, to *end) {
		for _, bidirectional := range []bool{false, true} {
			exchange(t, from, to, bidirectional, 3<<20) // beyond the first windows
			for i := range 300 {                        // and the first credit for streams
				exchange(t, from, to, bidirectional, 1+i)
			}
		}
	})
}

func TestFlowControlOfSessionsStaysOff(t *testing.T) {
	tight := &wtgo.Config{MaxIncomingStreams: 1, MaxIncomingUniStreams: 1, MaxIncomingData: 100}
	everyWay(t, meeting{flowControl: tight}, func(t *testing.T, from, to *end) {
		for i := range 6 {
			exchange(t, from, to, i%2 == 0, 10_000)
		}
	})
}

func TestDatagrams(t *testing.T) {
	everyWay(t, meeting{}, func(t *testing.T, from, to *end) {
		sent := bytes.Repeat([]byte("datagram. "), 110)
		for start := time.Now(); time.Since(start) < patience; { // any one may be lost
			must(0, from.sendDatagram(sent))
			ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
			got, err := to.receiveDatagram(ctx)
			if cancel(); err == nil && bytes.Equal(got, sent) {
				return
			} else if err == nil {
				t.Fatalf("got %q", got)
			}
		}
		t.Error("none arrived")
	})
}

func TestResetsKeepTheirCodes(t *testing.T) {
	everyWay(t, meeting{}, func(t *testing.T, from, to *end) {
		for code, want := range map[uint32]string{0: "reset 0", 29: "reset 29", 30: "reset 30", math.MaxUint32: "reset 4294967295"} {
			// The reset comes at once, so the stream is known only if its header outlasts that.
			near := from.open(code%2 == 0)
			must(near.Write([]byte("doomed")))
			near.reset(code)
			if _, err := io.ReadAll(to.accept(code%2 == 0)); describe(err) != want {
				t.Errorf("reading: %v, want %s", err, want)
			}

			near = from.open(true)
			_, err := near.Write([]byte("unwanted"))
			to.accept(true).stop(code)
			for err == nil {
				_, err = near.Write(make([]byte, 1<<16))
			}
			if describe(err) != want {
				t.Errorf("writing: %v, want %s", err, want)
			}
		}
	})
}

func TestClose(t *testing.T) {
	everyWay(t, meeting{}, func(t *testing.T, from, to *end) {
		must(from.open(true).Write([]byte("a")))
		unfinished := to.accept(true)
		must(0, from.close(1234, "adiós"))
		_, readErr := io.ReadAll(unfinished)
		if err := to.wait(); describe(err) != "closed 1234 adiós" || readErr == nil {
			t.Errorf("the session ended with %v, and its stream with %v", err, readErr)
		}
	})
}

func TestProtocolNegotiation(t *testing.T) {
	everyWay(t, meeting{offered: []string{"x", `b "2"`}, supported: []string{"a", `b "2"`}}, func(t *testing.T, from, to *end) {
		if from.protocol != `b "2"` || to.protocol != from.protocol {
			t.Errorf("the ends have %q and %q", from.protocol, to.protocol)
		}
	})
}

func TestRefusal(t *testing.T) {
	for name, meet := range roles {
		if _, _, status := meet(withPatience(t), t, meeting{origin: "https://bad.example"}); status != http.StatusForbidden {
			t.Errorf("%s: another origin gets status %d", name, status)
		}
	}
	nothingInCommon := meeting{origin: goodOrigin, offered: []string{"a"}, supported: []string{"b"}}
	if _, _, status := plaitServes(withPatience(t), t, nothingInCommon); status != http.StatusNotAcceptable {
		t.Errorf("Plait answers with status %d", status)
	}
	// The server of webtransport-go accepts without a protocol, and Plait ends the session.
	if ours, _, _ := plaitDials(withPatience(t), t, nothingInCommon); ours != nil {
		t.Errorf("Plait goes on with the protocol %q", ours.protocol)
	}
}
