//go:build linux

package main

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/binary"
	"errors"
	"net/netip"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The limit is what no QUIC stack on these sockets and this AES-GCM can avoid:
// it protects full packets and their headers and moves them in batches. It has
// no frames, no recovery and no copy to or from an application. The receiver
// only grants packet numbers, so that the kernel drops nothing.
const (
	numberOffset = 1 + 8 // after the flags and a connection ID
	headerSize   = numberOffset + 4
	payloadSize  = packetSize - headerSize - 16
	gsoSegments  = 44
	batchPackets = 4 * gsoSegments
	grantWindow  = 8 * batchPackets
)

// A limitEnd is one end's blocking socket and keys.
type limitEnd struct {
	fd       int
	aead     cipher.AEAD
	mask     cipher.Block
	nonce    [12]byte
	scratch  [aes.BlockSize]byte
	buf      []byte
	segments int // in a message
	headers  []mmsghdr
	vectors  []unix.Iovec
}

type mmsghdr struct {
	unix.Msghdr
	length uint32
}

func newLimitEnd(j *job) *limitEnd {
	block := must(aes.NewCipher(make([]byte, 16)))
	e := &limitEnd{fd: must(unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)), aead: must(cipher.NewGCM(block)), mask: block, segments: 1}
	for force, plain := range map[int]int{unix.SO_RCVBUFFORCE: unix.SO_RCVBUF, unix.SO_SNDBUFFORCE: unix.SO_SNDBUF} {
		if unix.SetsockoptInt(e.fd, unix.SOL_SOCKET, force, socketBuffer) != nil {
			check(unix.SetsockoptInt(e.fd, unix.SOL_SOCKET, plain, socketBuffer))
		}
	}
	if !j.NoOffload {
		e.segments = gsoSegments
		check(unix.SetsockoptInt(e.fd, unix.IPPROTO_UDP, unix.UDP_SEGMENT, packetSize))
		check(unix.SetsockoptInt(e.fd, unix.IPPROTO_UDP, unix.UDP_GRO, 1))
	}
	e.buf = make([]byte, batchPackets*packetSize)
	e.headers, e.vectors = make([]mmsghdr, batchPackets/e.segments), make([]unix.Iovec, batchPackets/e.segments)
	for i := range e.headers {
		e.vectors[i].Base = &e.message(i)[0]
		e.vectors[i].SetLen(len(e.message(i)))
		e.headers[i].Iov = &e.vectors[i]
		e.headers[i].SetIovlen(1)
	}
	return e
}

func (e *limitEnd) message(i int) []byte {
	size := e.segments * packetSize
	return e.buf[i*size:][:size]
}

// transfer calls sendmmsg or recvmmsg.
func (e *limitEnd) transfer(call uintptr, headers []mmsghdr, flags uintptr) (int, error) {
	for {
		n, _, errno := unix.Syscall6(call, uintptr(e.fd), uintptr(unsafe.Pointer(&headers[0])), uintptr(len(headers)), flags, 0, 0)
		if errno == 0 {
			return int(n), nil
		} else if errno != unix.EINTR {
			return 0, errno
		}
	}
}

// toggleHeader applies or removes header protection.
func (e *limitEnd) toggleHeader(p []byte) {
	e.mask.Encrypt(e.scratch[:], p[headerSize:])
	p[0] ^= e.scratch[0] & 0x1f
	number := p[numberOffset:]
	binary.BigEndian.PutUint32(number, binary.BigEndian.Uint32(number)^binary.BigEndian.Uint32(e.scratch[1:]))
}

func (e *limitEnd) seal(p []byte, number uint32) {
	binary.BigEndian.PutUint32(p[numberOffset:], number)
	binary.BigEndian.PutUint32(e.nonce[8:], number)
	payload := p[headerSize:][:payloadSize]
	e.aead.Seal(payload[:0], e.nonce[:], payload, p[:headerSize])
	e.toggleHeader(p)
}

func (e *limitEnd) open(p []byte) (number uint32, err error) {
	e.toggleHeader(p)
	copy(e.nonce[8:], p[numberOffset:headerSize])
	_, err = e.aead.Open(p[headerSize:headerSize], e.nonce[:], p[headerSize:packetSize], p[:headerSize])
	return binary.BigEndian.Uint32(e.nonce[8:]), err
}

func startLimitServer(j *job) (netip.AddrPort, error) {
	e, loopback := newLimitEnd(j), [4]byte{127, 0, 0, 1}
	if err := unix.Bind(e.fd, &unix.SockaddrInet4{Addr: loopback}); err != nil {
		return netip.AddrPort{}, err
	}
	port := must(unix.Getsockname(e.fd)).(*unix.SockaddrInet4).Port
	go func() {
		var grant [4]byte
		for next := uint32(0); ; {
			_, client, err := unix.Recvfrom(e.fd, grant[:], 0)
			if errors.Is(err, unix.EINTR) {
				continue
			}
			if check(err); next == 0 {
				check(unix.Connect(e.fd, client))
			}
			for ; next < binary.BigEndian.Uint32(grant[:]); next += batchPackets {
				e.sendBatch(next)
			}
		}
	}()
	return netip.AddrPortFrom(netip.AddrFrom4(loopback), uint16(port)), nil
}

func (e *limitEnd) sendBatch(first uint32) {
	for i := range batchPackets {
		e.seal(e.buf[i*packetSize:], first+uint32(i))
	}
	for rest := e.headers; len(rest) > 0; {
		rest = rest[must(e.transfer(unix.SYS_SENDMMSG, rest, 0)):]
	}
}

func prepareLimitClient(j *job) (func() (usage, error), error) {
	e := newLimitEnd(j)
	check(unix.SetsockoptTimeval(e.fd, unix.SOL_SOCKET, unix.SO_RCVTIMEO, &unix.Timeval{Usec: 50_000}))
	// A packet takes about twice its size of the buffer, whose size the kernel reports doubled.
	fit := must(unix.GetsockoptInt(e.fd, unix.SOL_SOCKET, unix.SO_RCVBUF)) / (2 * packetSize)
	window := uint32(min(grantWindow, max(fit, batchPackets)))
	err := unix.Connect(e.fd, &unix.SockaddrInet4{Addr: j.Server.Addr().As4(), Port: int(j.Server.Port())})
	return func() (usage, error) { return e.receive(j.Size, window) }, err
}

func (e *limitEnd) receive(size int64, window uint32) (u usage, err error) {
	var seen, granted uint32 // each is one past a packet number
	for int64(u.Count) < size {
		if granted <= seen+window/2 {
			granted = seen + window
			must(unix.Write(e.fd, binary.BigEndian.AppendUint32(e.scratch[:0], granted)))
		}
		n, err := e.transfer(unix.SYS_RECVMMSG, e.headers, unix.MSG_WAITFORONE)
		if errors.Is(err, unix.EAGAIN) {
			seen = granted // the rest is lost
		} else if err != nil {
			return u, err
		}
		for i := range n {
			for rest := e.message(i)[:e.headers[i].length]; len(rest) > 0; rest = rest[packetSize:] {
				seen = max(seen, must(e.open(rest))+1)
				u.Count += payloadSize
				u.Packets++
			}
		}
	}
	return u, nil
}
