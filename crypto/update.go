package crypto

import (
	"time"

	"github.com/plait-quic/plait/packet"
)

// OneRTT holds a connection's 1-RTT keys through their updates, for all paths.
// The zero value has no keys.
// https://www.rfc-editor.org/rfc/rfc9001#section-6
type OneRTT struct {
	write                    *Key
	prevRead, read, nextRead *Key

	// The generations count updates. Writing leads by one from when this end
	// starts an update until the peer follows.
	writeGen, readGen uint64
	sealed, forged    uint64

	// ackedAt is when a packet of the write generation was first acknowledged.
	ackedAt time.Time
	// updatedAt is when the read generation began.
	updatedAt time.Time
	// unanswered holds from the peer's update until a packet is sealed in turn.
	unanswered bool
}

// A Phase is what one path remembers of key updates, since packet numbers, which
// tell old keys from new, count per path. The zero value suits a new path.
type Phase struct {
	readGen, firstRead   uint64
	writeGen, firstWrite uint64
}

// SetRead installs the first key for opening.
func (o *OneRTT) SetRead(k *Key) {
	// Deriving the next key on demand would show a forger when the phase bit is wrong.
	o.read, o.nextRead = k, k.next()
}

// SetWrite installs the first key for sealing.
func (o *OneRTT) SetWrite(k *Key) { o.write = k }

// CanRead reports whether packets can be opened.
func (o *OneRTT) CanRead() bool { return o.read != nil }

// CanWrite reports whether packets can be sealed.
func (o *OneRTT) CanWrite() bool { return o.write != nil }

// KeyPhase returns the bit for the header of the next packet.
func (o *OneRTT) KeyPhase() bool { return o.writeGen&1 != 0 }

// Updates counts the completed key updates.
func (o *OneRTT) Updates() uint64 { return o.readGen }

// Seal is [Key.Seal] with the current key.
func (o *OneRTT) Seal(p []byte, offset int, path uint32, number uint64, phase *Phase) []byte {
	if phase.writeGen != o.writeGen {
		phase.writeGen, phase.firstWrite = o.writeGen, number
	}
	o.sealed++
	o.unanswered = false
	return o.write.Seal(p, offset, path, number)
}

// Open is [Key.Open] with the key of the packet's phase, and follows an update
// by the peer. An error other than [ErrOpen] ends the connection.
func (o *OneRTT) Open(now time.Time, p []byte, offset int, path uint32, expected uint64, phase *Phase) (payload []byte, number uint64, err error) {
	number, headerLen, err := o.read.openHeader(p, offset, expected)
	if err != nil {
		return nil, 0, err
	}
	key := o.read
	if packet.KeyPhase(p[0]) != (o.readGen&1 != 0) {
		key = o.nextRead
		if o.prevRead != nil && (phase.readGen != o.readGen || number < phase.firstRead) {
			key = o.prevRead
		}
	}
	if payload, err = key.openPayload(p, headerLen, path, number); err != nil {
		if o.forged++; o.forged > key.suite.forgeryLimit {
			return nil, 0, packet.AEADLimitReached.Because("too many packets failed authentication")
		}
		return nil, 0, err
	}
	if key == o.nextRead {
		if err := o.follow(now, number < expected); err != nil {
			return nil, 0, err
		}
	}
	if key == o.read && (phase.readGen != o.readGen || number < phase.firstRead) {
		phase.readGen, phase.firstRead = o.readGen, number
	}
	return payload, number, nil
}

func (o *OneRTT) follow(now time.Time, late bool) error {
	switch {
	case late:
		return packet.KeyUpdateError.Because("newer keys protect an older packet")
	case o.unanswered:
		return packet.KeyUpdateError.Because("keys updated twice without an answer")
	}
	o.prevRead, o.read, o.nextRead = o.read, o.nextRead, o.nextRead.next()
	o.updatedAt = now
	if o.readGen++; o.writeGen < o.readGen {
		o.advanceWrite()
		o.unanswered = true
	}
	return nil
}

func (o *OneRTT) advanceWrite() {
	o.write, o.sealed, o.ackedAt = o.write.next(), 0, time.Time{}
	o.writeGen++
}

// OnAck notes the largest packet number acknowledged on a path.
func (o *OneRTT) OnAck(now time.Time, largest uint64, phase *Phase) {
	if o.ackedAt.IsZero() && phase.writeGen == o.writeGen && largest >= phase.firstWrite {
		o.ackedAt = now
	}
}

// Update starts a key update, unless the last one has been complete for less
// than three times pto, the longest probe timeout of any path. The handshake
// must be confirmed.
// https://datatracker.ietf.org/doc/html/draft-ietf-quic-multipath-21#section-2.5
func (o *OneRTT) Update(now time.Time, pto time.Duration) (started bool) {
	if o.ackedAt.IsZero() || o.writeGen != o.readGen || o.writeGen > 0 && now.Sub(o.ackedAt) < 3*pto {
		return false
	}
	o.advanceWrite()
	return true
}

// HasOld reports whether the previous phase's key is still kept.
func (o *OneRTT) HasOld() bool { return o.prevRead != nil }

// DropOld forgets the previous phase's key three times pto after the update.
// https://www.rfc-editor.org/rfc/rfc9001#section-6.5
func (o *OneRTT) DropOld(now time.Time, pto time.Duration) {
	if now.Sub(o.updatedAt) >= 3*pto {
		o.prevRead = nil
	}
}

// Worn reports whether the key has sealed half of what it safely can, and is
// due for an update.
func (o *OneRTT) Worn() bool { return o.write != nil && o.sealed >= o.write.suite.sealLimit/2 }

// Spent reports whether the key is good for little more than closing.
func (o *OneRTT) Spent() bool { return o.write != nil && o.sealed >= o.write.suite.sealLimit-1<<14 }
