package interop

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/plait-quic/plait/crypto"
	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/transport/netsim"
)

const (
	fromClient = netsim.Up
	fromServer = netsim.Down

	// pathIDs is how many are tried on a packet, whose header does not name its path.
	pathIDs = 4
)

// A capture holds what entered a link, and the TLS key log that opens it. It
// stands in for the runner's packet traces, so no check relies on a stack's word.
type capture struct {
	mu        sync.Mutex
	datagrams []*datagram
	secrets   []secret
}

type datagram struct {
	at       time.Duration
	dir      netsim.Direction
	from, to netip.AddrPort
	data     []byte
	// harmed reports that the case dropped or damaged it.
	harmed bool
}

// A secret is a line of the key log.
type secret struct {
	label, clientRandom string
	value               []byte
}

// Write takes one line of the key log.
func (c *capture) Write(line []byte) (int, error) {
	var s secret
	if _, err := fmt.Sscanf(string(line), "%s %s %x", &s.label, &s.clientRandom, &s.value); err != nil {
		return 0, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.secrets = append(c.secrets, s)
	return len(line), nil
}

// A harm may edit a datagram, and reports whether it goes on.
type harm func(dir netsim.Direction, at time.Duration, data []byte) (keep bool)

// watch records what enters link, as it was before any harm.
func (c *capture) watch(link *netsim.Link, harm harm) {
	start := time.Now()
	for _, dir := range []netsim.Direction{fromClient, fromServer} {
		link.Filter(dir, func(d *netsim.Datagram) bool {
			seen := &datagram{at: time.Since(start), dir: dir, from: d.From, to: d.To, data: bytes.Clone(d.Data)}
			keep := harm == nil || harm(dir, seen.at, d.Data)
			seen.harmed = !keep || !bytes.Equal(seen.data, d.Data)
			c.mu.Lock()
			defer c.mu.Unlock()
			c.datagrams = append(c.datagrams, seen)
			return keep
		})
	}
}

// decode splits the datagrams into packets, and opens those that it has keys
// for. Go logs none for 0-RTT.
func (c *capture) decode() trace {
	c.mu.Lock()
	defer c.mu.Unlock()
	d := decoder{secrets: c.secrets, keys: map[keyring][]*trialKey{}, known: map[string]bool{}}
	var t trace
	for _, datagram := range c.datagrams {
		for rest := datagram.data; len(rest) > 0; {
			p := &seenPacket{datagram: datagram}
			if p.Parse(rest, d.idLen[1-datagram.dir]) != nil {
				break
			}
			d.open(p, rest[:p.Len])
			t, rest = append(t, p), rest[p.Len:]
		}
	}
	return t
}

// A decoder finds each packet's key by trying all that might fit.
type decoder struct {
	secrets []secret
	keys    map[keyring][]*trialKey
	known   map[string]bool // what keys have been derived from
	idLen   [2]int          // of the connection IDs that each sender issues
}

type keyring struct {
	dir netsim.Direction
	typ packet.Type
}

type trialKey struct {
	connection string
	suite      uint16
	long       *crypto.Key
	short      crypto.OneRTT
	phases     [pathIDs]crypto.Phase
	next       [pathIDs]uint64
}

func (d *decoder) open(p *seenPacket, sealed []byte) {
	if p.Type == packet.Initial {
		d.idLen[p.dir] = len(p.Source)
		d.deriveInitial(p.Dest)
		if d.isNew(fmt.Sprint(p.Version)) {
			d.deriveLogged(p.Version)
		}
	}
	keys := d.keys[keyring{p.dir, p.Type}]
	for i, k := range keys {
		if k.open(p, sealed) {
			copy(keys[1:], keys[:i]) // the next packet most likely has the same key
			keys[0] = k
			return
		}
	}
}

func (d *decoder) isNew(source string) bool {
	known := d.known[source]
	d.known[source] = true
	return !known
}

func (d *decoder) add(dir netsim.Direction, typ packet.Type, k *trialKey) {
	d.keys[keyring{dir, typ}] = append(d.keys[keyring{dir, typ}], k)
}

// deriveInitial covers both versions, since a server may answer in the other.
func (d *decoder) deriveInitial(dest []byte) {
	if !d.isNew(string(dest)) {
		return
	}
	for _, v := range []packet.Version{packet.Version1, packet.Version2} {
		client, server := crypto.InitialKeys(v, dest)
		d.add(fromClient, packet.Initial, &trialKey{long: client})
		d.add(fromServer, packet.Initial, &trialKey{long: server})
	}
}

func (d *decoder) deriveLogged(v packet.Version) {
	for _, s := range d.secrets {
		if !d.isNew(fmt.Sprint(v, s.label, s.clientRandom)) {
			continue
		}
		dir := fromServer
		if strings.HasPrefix(s.label, "CLIENT") {
			dir = fromClient
		}
		for _, suite := range []uint16{tls.TLS_AES_128_GCM_SHA256, tls.TLS_AES_256_GCM_SHA384, tls.TLS_CHACHA20_POLY1305_SHA256} {
			key, _ := crypto.NewKey(v, suite, s.value) // the suites are QUIC's
			k := &trialKey{connection: s.clientRandom, suite: suite}
			if strings.Contains(s.label, "HANDSHAKE") {
				k.long = key
				d.add(dir, packet.Handshake, k)
			} else {
				k.short.SetRead(key)
				k.short.SetWrite(key)
				d.add(dir, packet.OneRTT, k)
			}
		}
	}
}

func (k *trialKey) open(p *seenPacket, sealed []byte) bool {
	for path := range uint32(pathIDs) {
		payload, number, err := k.openOn(path, slices.Clone(sealed), p.Offset)
		if err == nil {
			k.next[path] = max(k.next[path], number+1)
			p.connection, p.suite, p.path, p.number = k.connection, k.suite, path, number
			p.keyUpdates, p.frames = k.short.Updates(), parseFrames(payload)
			return true
		}
		if k.long != nil {
			break
		}
	}
	return false
}

func (k *trialKey) openOn(path uint32, sealed []byte, offset int) (payload []byte, number uint64, err error) {
	if k.long != nil {
		return k.long.Open(sealed, offset, path, k.next[path])
	}
	before := k.short.Updates()
	payload, number, err = k.short.Open(time.Time{}, sealed, offset, path, k.next[path], &k.phases[path])
	if k.short.Updates() != before {
		// OneRTT follows no further update until it has answered this one.
		k.short.Seal(make([]byte, 8, 8+crypto.Overhead), 1, 0, 0, new(crypto.Phase))
	}
	return payload, number, err
}

// parseFrames stops at a frame that Plait does not know.
func parseFrames(payload []byte) (frames []packet.Frame) {
	for len(payload) > 0 {
		f, _, rest, err := new(packet.Parser).Parse(payload)
		if err != nil {
			break
		}
		frames, payload = append(frames, f), rest
	}
	return frames
}
