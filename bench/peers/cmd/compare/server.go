//go:build linux

package main

import (
	"fmt"
	"net/netip"
	"sync"
	"sync/atomic"

	"github.com/plait-quic/plait/bench/perf"
)

// A server is the application that every Go stack runs at the listening end.
type server struct {
	*job
	datagrams atomic.Int64

	mu   sync.Mutex
	idle []conn // held without a goroutine, which would count as their memory
}

// startServer returns the address and a function that completes the usage of a run.
func startServer(j *job) (netip.AddrPort, func(*usage) error, error) {
	if j.Stack == limitName {
		addr, err := startLimitServer(j)
		return addr, func(*usage) error { return nil }, err
	}
	st := must(newStack(j))
	addr := must(st.listen(must(j.serverTLS())))
	s, before := &server{job: j}, liveMemory()
	go func() {
		for {
			s.serve(must(st.accept()))
		}
	}()
	return addr, func(u *usage) error {
		s.mu.Lock()
		defer s.mu.Unlock()
		switch j.Task {
		case datagrams:
			u.Count = float64(s.datagrams.Load())
		case idle:
			u.Count, u.Memory = float64(len(s.idle)), liveMemory()-before
		}
		return allOpen(s.idle, j.Idle)
	}, nil
}

func allOpen(conns []conn, want int) error {
	open := 0
	for _, c := range conns {
		if c.isOpen() {
			open++
		}
	}
	if open != want {
		return fmt.Errorf("%d of %d idle connections are open", open, want)
	}
	return nil
}

func (s *server) serve(c conn) {
	switch c.protocol() {
	case idleALPN:
		s.mu.Lock()
		s.idle = append(s.idle, c)
		s.mu.Unlock()
	case handshakeALPN:
		go c.close()
	case echoALPN:
		go func() { echo(must(c.acceptStream())) }()
	case perf.ALPN:
		if s.Task == datagrams {
			go s.countDatagrams(c)
		}
		go func() {
			for {
				stream := must(c.acceptStream())
				go func() { check(perf.Respond(stream)) }()
			}
		}()
	}
}

func echo(s perf.Stream) {
	for buf := make([]byte, 1); ; {
		must(s.Write(buf[:must(s.Read(buf))]))
	}
}

func (s *server) countDatagrams(c conn) {
	for buf := make([]byte, packetSize); ; {
		if n := must(c.receiveDatagram(buf)); n != datagramSize {
			check(fmt.Errorf("a datagram of %d bytes", n))
		}
		s.datagrams.Add(1)
	}
}
