package channel

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport/fec"
)

const (
	// MaxMessageSize bounds a message, under every delivery.
	MaxMessageSize = 1 << 20
	// MaxNameSize bounds a channel's name, in bytes.
	MaxNameSize = 255
)

// The refusals of a message, after which a channel goes on.
var (
	ErrTooLarge = errors.New("channel: a message holds at most 1 MiB")
	// ErrQueueFull passes with [Handler.OnWritable].
	ErrQueueFull = errors.New("channel: the queue is full")
)

// The ways in which a channel ends, other than with its connection.
var (
	ErrClosed     = errors.New("channel: closed")
	ErrNoChannels = errors.New("channel: the peer does not speak channels")
	ErrRefused    = errors.New("channel: the peer has too many channels open")
	ErrStopped    = errors.New("channel: the peer gave the channel up")
	// ErrProtocol means that the peer broke the wire format.
	ErrProtocol = errors.New("channel: malformed data from the peer")
)

// A Delivery is what a channel does about loss.
type Delivery uint8

// Only Reliable keeps messages in order.
const (
	// Reliable delivers every message, on a stream of the channel's own.
	Reliable Delivery = iota
	// Datagram sends each message once.
	Datagram
	// FixedFEC follows each block with a set number of repair symbols.
	FixedFEC
	// AdaptiveFEC follows each block with as many as the paths' loss calls for.
	AdaptiveFEC
	// Rateless sends a fresh repair symbol for each reported loss, until the
	// block can be decoded or its deadline has passed.
	Rateless
)

var deliveryNames = [...]string{"reliable", "datagram", "fixed-fec", "adaptive-fec", "rateless"}

func (d Delivery) String() string {
	if d > Rateless {
		return fmt.Sprintf("delivery %d", uint8(d))
	}
	return deliveryNames[d]
}

// A Policy is the sender's choice for a channel. Each zero field means the default.
type Policy struct {
	Delivery Delivery
	// Class is that of the messages whose directive names none.
	Class scheduler.Class
	// Lifetime sets the deadline of the messages whose directive has none.
	Lifetime time.Duration

	// Sources is the number of source symbols in a full block: 16 for FixedFEC,
	// else 32, and at most 128. A symbol holds up to 1100 bytes of one message.
	Sources int
	// Repairs is FixedFEC's for a full block: 2. A shorter one has its share,
	// rounded up.
	Repairs int
	// BlockTimeout closes a part-filled block this long after its first symbol: 100 ms.
	BlockTimeout time.Duration

	// Queue bounds the messages that wait for the network.
	Queue Limit
	// DropOldest makes room in a full queue, where Send would wait or fail.
	DropOldest bool
}

// A Limit bounds a queue, by default to 1024 messages and 4 MiB. An empty queue
// takes a message of any size.
type Limit struct{ Messages, Bytes int }

func (p Policy) withDefaults() (Policy, error) {
	if p.Delivery == FixedFEC {
		p.Sources = cmp.Or(p.Sources, 16)
	}
	p.Sources, p.Repairs = cmp.Or(p.Sources, 32), cmp.Or(p.Repairs, 2)
	p.BlockTimeout = cmp.Or(p.BlockTimeout, 100*time.Millisecond)
	switch {
	case p.Delivery > Rateless:
		return p, fmt.Errorf("channel: unknown %v", p.Delivery)
	case p.Class > scheduler.Bulk:
		return p, fmt.Errorf("channel: unknown class %d", p.Class)
	case p.Sources < 1 || p.Sources > fec.MaxSources || p.Repairs < 1 || p.Repairs > fec.MaxSymbols-p.Sources:
		return p, fmt.Errorf("channel: a block has 1 to %d sources and at most %d symbols, not %d + %d", fec.MaxSources, fec.MaxSymbols, p.Sources, p.Repairs)
	case p.Lifetime < 0 || p.BlockTimeout < 0 || p.Queue.Messages < 0 || p.Queue.Bytes < 0:
		return p, errors.New("channel: a policy's times and limits cannot be negative")
	}
	return p, nil
}

// Config configures one end's channels. Nil, and each field that is not above
// zero, means the default.
type Config struct {
	// MaxChannels bounds those that the peer has open: 64.
	MaxChannels int
	// Queue bounds each channel's messages that wait to be read. When it is full
	// a reliable channel holds its sender back, and the others drop their oldest.
	Queue Limit
	// OpenTimeout is how long the peer has to answer a new channel: 10 s.
	OpenTimeout time.Duration
}

func positiveOr[T int | time.Duration](value, fallback T) T {
	if value > 0 {
		return value
	}
	return fallback
}

// SendStats count what a sender has done.
type SendStats struct {
	// Of the Messages taken, some were Dropped from a full queue, and some Expired in it.
	Messages, Dropped, Expired int64
	// SourceSymbols and RepairSymbols were handed to the transport. LostSymbols are
	// those that it reported lost, or too late to send. A reliable channel has none.
	SourceSymbols, RepairSymbols, LostSymbols int64
}

// ReceiveStats count the Messages that arrived whole, and those of them that were
// Dropped unread from a full queue.
type ReceiveStats struct{ Messages, Dropped int64 }
