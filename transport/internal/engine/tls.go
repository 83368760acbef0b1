package engine

import (
	"crypto/tls"
	"time"

	"github.com/plait-quic/plait/crypto"
	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/transport/internal/outbox"
	"github.com/plait-quic/plait/transport/internal/recovery"
	"github.com/plait-quic/plait/transport/internal/stream"
)

// A tlsSession is the connection's side of its dealings with TLS.
type tlsSession struct {
	run *tlsRun // nil once closed
	// level is where TLS expects the peer's next bytes.
	level recovery.Level
	// crypto carries what follows the handshake.
	crypto stream.Crypto
	state  tls.ConnectionState

	started, busy, done bool
	spoken              bool // this end has sent handshake data
	earlyAccepted       bool
}

// A tlsRun is all that a step of TLS may touch.
type tlsRun struct {
	*crypto.Handshake
	version packet.Version
	// mayUpgrade allows a server to change the version.
	mayUpgrade bool
}

// Work is a step of the TLS handshake, which may be slow.
type Work struct {
	run      *tlsRun
	level    recovery.Level
	data     []byte
	progress crypto.Progress
}

var tlsLevels = [...]tls.QUICEncryptionLevel{
	tls.QUICEncryptionLevelInitial, tls.QUICEncryptionLevelHandshake, tls.QUICEncryptionLevelApplication,
}

// Cheap reports whether the step is not worth another goroutine.
func (w *Work) Cheap() bool { return w.run.Cheap() }

// Run does the work, on any goroutine.
func (w *Work) Run() { w.progress = w.run.Step(tlsLevels[w.level], w.data) }

func (c *Conn) startTLS(now time.Time) {
	run := &tlsRun{}
	h := c.handshake
	run.Handshake = crypto.NewHandshake(crypto.HandshakeConfig{
		TLS: c.cfg.TLS, Client: c.client, Params: c.advertise(now, run), Version: &run.version,
		// Data sent early must not reach two servers, or under another protocol.
		EarlyData: c.cfg.EarlyData &&
			(!c.client || len(h.race.attempts) == 1 && len(c.cfg.TLS.NextProtos) == 1 && !h.negotiated),
		Limits: c.earlyLimits(),
	})
	c.tls = tlsSession{run: run, started: !c.client}
}

func (t *tlsSession) close() {
	if t.run != nil && !t.busy {
		t.run.Close()
	}
	t.run = nil
}

func (c *Conn) cryptoStream(level recovery.Level) *stream.Crypto {
	if level == recovery.Application {
		return &c.tls.crypto
	}
	if h := c.handshake; h != nil && h.spaces[level] != nil {
		return &h.spaces[level].crypto
	}
	return nil
}

func (c *Conn) onCrypto(level recovery.Level, f *packet.Crypto) error {
	fresh, err := c.cryptoStream(level).Receive(f)
	switch {
	case fresh && level < c.tls.level:
		// https://www.rfc-editor.org/rfc/rfc9001#section-4.1.3
		return packet.ProtocolViolation.Because("handshake data at a level that has ended")
	case !fresh && !c.client && level == recovery.Initial && c.tls.spoken:
		c.handshake.onRepeatedHello()
	}
	return err
}

// TakeWork returns the next step of the handshake, or nil. There is no other
// until it has been run and given to FinishWork.
func (c *Conn) TakeWork() *Work {
	t := &c.tls
	if t.run == nil || t.busy {
		return nil
	}
	in := c.cryptoStream(t.level)
	if in == nil || t.started && !in.Readable() {
		return nil
	}
	t.started, t.busy = true, true
	t.run.version, t.run.mayUpgrade = c.version, c.cfg.Upgrade && !t.spoken
	return &Work{run: t.run, level: t.level, data: in.Take()}
}

// FinishWork applies a step that has been run.
func (c *Conn) FinishWork(now time.Time, w *Work) {
	if w.run != c.tls.run {
		w.run.Close()
		return
	}
	c.tls.busy = false
	h, err := c.handshake, w.progress.Err
	if err == nil && h != nil {
		err = c.applyProgress(now, w)
	}
	if c.fail(now, err); h == nil {
		return
	}
	held := h.undecryptable
	h.undecryptable = nil
	for i := range held {
		c.receivePackets(&arrival{now: now, route: &held[i].route, ecn: held[i].ecn}, held[i].data)
	}
}

func (c *Conn) applyProgress(now time.Time, w *Work) error {
	if h := c.handshake; !c.client && w.run.version != c.version {
		// https://www.rfc-editor.org/rfc/rfc9369#section-4.1
		c.version, h.firstRead = w.run.version, h.spaces[recovery.Initial].read
		c.deriveInitialKeys()
	}
	if !c.tls.done {
		c.tls.state = w.progress.State
	}
	for i := range w.progress.Events {
		if err := c.onTLSEvent(now, &w.progress.Events[i]); err != nil {
			return err
		}
	}
	if !c.client && c.tls.done {
		return c.confirm(now)
	}
	return nil
}

func (c *Conn) onTLSEvent(now time.Time, e *tls.QUICEvent) error {
	switch e.Kind {
	case tls.QUICWriteData:
		c.tls.spoken = true
		if out := c.cryptoStream(levelOfTLS(e.Level)); out != nil {
			out.Write(e.Data)
		}
	case tls.QUICSetReadSecret, tls.QUICSetWriteSecret:
		return c.installKey(now, e)
	case tls.QUICTransportParameters:
		return c.onPeerParams(now, e.Data)
	case tls.QUICResumeSession:
		if c.client && e.SessionState.EarlyData {
			if p, err := packet.ParseParams(e.Data, true); err == nil {
				c.handshake.remembered = &p
			}
		}
	case tls.QUICRejectedEarlyData:
		c.rejectEarlyData()
	case tls.QUICHandshakeDone:
		return c.complete()
	}
	return nil
}

func levelOfTLS(level tls.QUICEncryptionLevel) recovery.Level {
	switch level {
	case tls.QUICEncryptionLevelInitial:
		return recovery.Initial
	case tls.QUICEncryptionLevelHandshake:
		return recovery.Handshake
	}
	return recovery.Application
}

func (c *Conn) installKey(now time.Time, e *tls.QUICEvent) error {
	h, version, reading := c.handshake, c.version, e.Kind == tls.QUICSetReadSecret
	if e.Level == tls.QUICEncryptionLevelEarly {
		version = h.firstVersion
	}
	key, err := crypto.NewKey(version, e.Suite, e.Data)
	if err != nil {
		return &packet.Error{Code: packet.InternalError, Cause: err}
	}
	switch level := levelOfTLS(e.Level); {
	case e.Level == tls.QUICEncryptionLevelEarly:
		c.startEarlyData(key)
	case reading && c.cryptoStream(c.tls.level) != nil && c.cryptoStream(c.tls.level).Readable():
		return packet.ProtocolViolation.Because("handshake data left over at a change of keys")
	case reading && level == recovery.Handshake:
		h.spaces[level].read, c.tls.level = key, level
	case reading:
		c.keys.SetRead(key)
		c.tls.level = level
	case level == recovery.Handshake:
		h.spaces[level].write = key
		h.path.Sender.OnHandshakeKeys(now)
	default:
		c.keys.SetWrite(key)
	}
	return nil
}

// complete follows TLS's finishing.
// https://www.rfc-editor.org/rfc/rfc9001#section-4.1.1
func (c *Conn) complete() error {
	h := c.handshake
	c.tls.done, h.deadline = true, time.Time{}
	if c.client {
		if err := c.endEarlyData(); err != nil {
			return err
		}
		c.applyParams(h.peer)
	} else {
		c.provenAddr = h.path.Active.Route.Remote.Addr()
		c.control.Push(outbox.Ref{Kind: outbox.HandshakeDone})
		c.control.Push(outbox.Ref{Kind: outbox.NewToken})
	}
	c.paths.Begin()
	c.events.established = true
	return nil
}
