//go:build linux

package main

import (
	"bytes"
	"crypto/tls"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/plait-quic/plait/internal/selfsigned"
)

// workerEnv holds the job of a process that is one end of a run.
const workerEnv = "PLAIT_RECORDS_JOB"

const (
	protocol   = "records"
	recordSize = 8 << 10
	// A record begins with the time at which it was due. The rest repeats its number.
	stampSize = 8
)

// A job is the order for one end of a run.
type job struct {
	Role             role
	Stack            stack
	Rate             float64 // in bytes a second
	Warmup, Duration time.Duration
	Fingerprint      string // the receiver's, for the sender
}

func (j *job) interval() time.Duration {
	return time.Duration(recordSize / j.Rate * float64(time.Second))
}

// records returns how many belong to the warm-up, and how many there are in all.
func (j *job) records() (warmup, all int) {
	warmup = int(j.Warmup / j.interval())
	return warmup, warmup + max(int(j.Duration/j.interval()), 1)
}

// A report comes from the receiver once it listens, and from each end once it is done.
type report struct {
	Fingerprint string
	CPU         time.Duration
	Delays      delays
	Error       string
}

type delays struct{ P50, P99, Max time.Duration }

func runIfWorker() {
	order := os.Getenv(workerEnv)
	if order == "" {
		return
	}
	go func() {
		if err := work(order); err != nil {
			tell(report{Error: err.Error()})
		}
	}()
	// The connection stays open for the other end, until the runner ends this process or dies.
	_, _ = io.Copy(io.Discard, os.Stdin)
	os.Exit(1)
}

func tell(r report) { _ = json.NewEncoder(os.Stdout).Encode(r) } // it fails only if nobody listens

func work(order string) error {
	var j job
	if err := json.Unmarshal([]byte(order), &j); err != nil {
		return err
	}
	if j.Role == sender {
		return send(&j)
	}
	return receive(&j)
}

func send(j *job) error {
	fingerprint, err := selfsigned.ParseFingerprint(j.Fingerprint)
	if err != nil {
		return err
	}
	trust := fingerprint.ClientConfig()
	trust.NextProtos = []string{protocol}
	conn, err := j.Stack.dial(trust)
	if err != nil {
		return err
	}
	_, all := j.records()
	record, before, start := make([]byte, recordSize), cpuTime(), clock()
	for i := range all {
		due := start + time.Duration(i)*j.interval()
		binary.BigEndian.PutUint64(record, uint64(due))
		fill(record[stampSize:], i)
		sleepUntil(due)
		if _, err := conn.Write(record); err != nil {
			return err
		}
	}
	if _, err := io.ReadFull(conn, record[:1]); err != nil {
		return fmt.Errorf("waiting for the last record to arrive: %w", err)
	}
	tell(report{CPU: cpuTime() - before})
	return nil
}

func receive(j *job) error {
	cert, err := selfsigned.New(time.Now())
	if err != nil {
		return err
	}
	accept, err := j.Stack.listen(&tls.Config{Certificates: []tls.Certificate{cert}, NextProtos: []string{protocol}})
	if err != nil {
		return err
	}
	tell(report{Fingerprint: selfsigned.FingerprintOf(cert).String()})
	conn, err := accept()
	if err != nil {
		return err
	}
	defer runtime.KeepAlive(accept) // MPTCP's second subflow needs the listener
	warmup, all := j.records()
	before := cpuTime()
	took, err := readRecords(conn, all)
	if err != nil {
		return err
	}
	// The sender's report ends the run, so this one goes first.
	tell(report{CPU: cpuTime() - before, Delays: summarize(took[warmup:])})
	_, err = conn.Write([]byte{0})
	return err
}

// readRecords checks count records, and returns the delay of each.
func readRecords(r io.Reader, count int) ([]time.Duration, error) {
	took := make([]time.Duration, count)
	record, want := make([]byte, recordSize), make([]byte, recordSize-stampSize)
	for i := range took {
		if _, err := io.ReadFull(r, record); err != nil {
			return nil, fmt.Errorf("record %d of %d: %w", i, count, err)
		}
		took[i] = clock() - time.Duration(binary.BigEndian.Uint64(record))
		if fill(want, i); !bytes.Equal(record[stampSize:], want) {
			return nil, fmt.Errorf("record %d is damaged or out of order", i)
		}
	}
	return took, nil
}

func fill(body []byte, number int) {
	binary.BigEndian.PutUint64(body, uint64(number))
	for n := 8; n < len(body); n *= 2 {
		copy(body[n:], body[:n])
	}
}

// summarize takes percentiles by nearest rank.
func summarize(took []time.Duration) delays {
	slices.Sort(took)
	rank := func(share float64) time.Duration { return took[int(math.Ceil(share*float64(len(took))))-1] }
	return delays{rank(0.5), rank(0.99), rank(1)}
}
