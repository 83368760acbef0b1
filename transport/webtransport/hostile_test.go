package webtransport_test

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/quic-go/qpack"

	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport/netsim"
	"github.com/plait-quic/plait/transport/webtransport"
	"github.com/plait-quic/plait/transport/webtransport/internal/h3"
)

// firstHeaders returns the fields of the frame that begins a stream, and the bytes after it.
func firstHeaders(t *tape) (fields map[string]string, rest []byte) {
	var head h3.Head
	p := t.got[head.Feed(t.got):]
	fields = map[string]string{}
	next := qpack.NewDecoder().Decode(p[:head.Size.Value])
	for f, err := next(); err == nil; f, err = next() {
		fields[f.Name] = f.Value
	}
	return fields, p[head.Size.Value:]
}

func status(t *tape) string {
	fields, _ := firstHeaders(t)
	return fields[":status"]
}

// verdict says what a bare end has got for a stream, which may be nil.
func (e *end) verdict(t *tape) string {
	switch {
	case t != nil && strings.HasPrefix(outcome(t.readErr), "reset"):
		return outcome(t.readErr)
	case e.closed != nil:
		return outcome(e.closed)
	case t == nil:
		return "nothing"
	case len(t.got) > 0 && e.conn.IsClient():
		return status(t)
	case t.halted != nil:
		return outcome(t.halted)
	}
	return "nothing"
}

// A play is what a bare end does. It returns the stream that the verdict is on.
type play func(e *end) *tape

func uni(b ...[]byte) play  { return func(e *end) *tape { return e.uni(b...) } }
func bidi(b ...[]byte) play { return func(e *end) *tape { return e.bidi(b...) } }

func datagram(b []byte) play {
	return func(e *end) *tape {
		e.act(func() { _, _ = e.conn.SendDatagram(b, scheduler.Order{}, scheduler.Directive{}) })
		return nil
	}
}

func (p play) then(next play) play { return func(e *end) *tape { p(e); return next(e) } }

func (p play) and(f func(*tape)) play {
	return func(e *end) *tape {
		t := p(e)
		e.act(func() { f(t) })
		return t
	}
}

func (p play) fin() play   { return p.and((*tape).CloseWrite) }
func (p play) reset() play { return p.and(func(t *tape) { t.Reset(1) }) }
func (p play) write(b ...[]byte) play {
	return p.and(func(t *tape) { _, _ = t.Write(slices.Concat(b...)) })
}

type trial struct {
	play play
	want string
}

// eitherEnd has what the two roles treat alike, given a valid control stream.
func eitherEnd(control []byte) map[string]trial {
	settings := func(body string) play { return uni([]byte{0}, h3.AppendRecord(nil, h3.FrameSettings, unhex(body))) }
	stopControl := func(e *end) *tape {
		e.act(func() { e.streams[0].StopSending(0) })
		return nil
	}
	return map[string]trial{
		"no SETTINGS":                {uni(unhex("00 21 00")), "close 0x10a"},
		"a second SETTINGS":          {uni(control, unhex("04 00")), "close 0x105"},
		"a setting of HTTP/2":        {settings("02 00"), "close 0x109"},
		"a repeated setting":         {settings("21 00 21 01"), "close 0x109"},
		"datagrams set to 2":         {settings("33 02"), "close 0x109"},
		"WebTransport set to 2":      {settings("ac7cf000 02"), "close 0x109"},
		"a setting without value":    {settings("33"), "close 0x106"},
		"huge SETTINGS":              {uni(unhex("00 04 bfffffff")), "close 0x107"},
		"DATA on control":            {uni(control, unhex("00 00")), "close 0x105"},
		"HEADERS on control":         {uni(control, accepted), "close 0x105"},
		"PUSH_PROMISE on control":    {uni(control, unhex("05 01 00")), "close 0x105"},
		"a frame of HTTP/2":          {uni(control, unhex("08 00")), "close 0x105"},
		"WT_STREAM on control":       {uni(control, unhex("4041 00")), "close 0x106"},
		"an unknown frame":           {uni(control, unhex("21 03 aabbcc 0a 00")), "nothing"},
		"a long GOAWAY":              {uni(control, unhex("07 02 0000")), "close 0x106"},
		"an empty GOAWAY":            {uni(control, unhex("07 00")), "close 0x106"},
		"GOAWAY goes up":             {uni(control, unhex("07 01 04 07 01 08")), "close 0x108"},
		"CANCEL_PUSH":                {uni(control, unhex("03 01 00")), "close 0x108"},
		"a second control stream":    {uni(control).then(uni(control)), "close 0x103"},
		"control ends":               {uni(control).fin(), "close 0x104"},
		"control is reset":           {uni(control).reset(), "close 0x104"},
		"control is stopped":         {uni(control).then(stopControl), "close 0x104"},
		"an encoder without a table": {uni(unhex("02 20 20")), "nothing"},
		"an encoder with a table":    {uni(unhex("02 3fe11f")), "close 0x201"},
		"an encoder inserts":         {uni(unhex("02 c0 00")), "close 0x201"},
		"a second encoder":           {uni(unhex("02")).then(uni(unhex("02"))), "close 0x103"},
		"a decoder cancels":          {uni(unhex("03 44 7f8001 48")), "nothing"},
		"a decoder acknowledges":     {uni(unhex("03 80")), "close 0x202"},
		"a decoder increments":       {uni(unhex("03 01")), "close 0x202"},
		"a decoder's endless ID":     {uni(unhex("03 7f"), bytes.Repeat([]byte{0x80}, 11)), "close 0x202"},
		"a decoder ends":             {uni(unhex("03")).fin(), "close 0x104"},
		"an unknown stream":          {uni(unhex("21 00")), "reset 0x103"},
		"a stream without a type":    {uni(unhex("40")).fin(), "nothing"},
		"a stream without a session": {uni(unhex("4054")).fin(), "nothing"},
		"a session that cannot be":   {uni(unhex("4054 02")), "close 0x108"},
		"the same, bidirectional":    {bidi(unhex("4041 01")), "close 0x108"},
		"an empty datagram":          {datagram(nil), "close 0x33"},
		"a datagram beyond streams":  {datagram(unhex("d000000000000000")), "close 0x33"},
		"a datagram for nobody":      {datagram(unhex("09 aa")), "nothing"},
	}
}

// inSession has what the two roles treat alike once a play has opened the session.
func inSession(open play) map[string]trial {
	closing := capsule(h3.CapsuleClose, unhex("00000001"))
	return map[string]trial{
		"trailers":                 {open.write(headers("a", "b")), "close 0x105"},
		"SETTINGS in a request":    {open.write(unhex("04 00")), "close 0x105"},
		"GOAWAY in a request":      {open.write(unhex("07 01 00")), "close 0x105"},
		"a late WT_STREAM":         {open.write(unhex("4041 00")), "close 0x106"},
		"an end within a frame":    {open.write(unhex("00 05 00")).fin(), "close 0x106"},
		"an end within a capsule":  {open.write(unhex("00 02 17 05")).fin(), "reset 0x10e"},
		"a short close":            {open.write(capsule(h3.CapsuleClose, unhex("000000"))), "reset 0x10e"},
		"a long close":             {open.write(capsule(h3.CapsuleClose, make([]byte, 4+1025))), "reset 0x10e"},
		"a close that is not text": {open.write(capsule(h3.CapsuleClose, unhex("00000000 ff"))), "reset 0x10e"},
		"a frame after a close":    {open.write(closing, unhex("21 00")), "reset 0x10e"},
		"a capsule after a close":  {open.write(unhex("00 09 6843 04 00000001 17 00")), "reset 0x10e"},
		"a drain with a body":      {open.write(capsule(h3.CapsuleDrain, []byte{0})), "reset 0x10e"},
		"a capsule of HTTP/2":      {open.write(capsule(0x190b4d3e, unhex("00 00"))), "reset 0x10e"},
		"a close and no end":       {open.write(closing).then(wait(2 * time.Second)), "close 0x100"},
		"a reset":                  {open.reset(), "reset 0x10c"},
		"another session's stream": {open.then(bidi(unhex("4041 20"))), "reset 0x3994bd84"},
		"a stream after the end":   {open.write(closing).then(uni(unhex("4054 00"))), "reset 0x170d7b68"},
	}
}

func wait(d time.Duration) play { return func(e *end) *tape { e.RunFor(d); return nil } }

func runTrials(t *testing.T, run func(*testing.T, trial), tables ...map[string]trial) {
	for _, table := range tables {
		for name, c := range table {
			t.Run(name, func(t *testing.T) { run(t, c) })
		}
	}
}

func TestABadClient(t *testing.T) {
	ask := func(b ...[]byte) play { return uni(clientControl).then(bidi(b...)) }
	section := func(s string) play { return ask(h3.AppendRecord(nil, h3.FrameHeaders, unhex(s))) }
	legacy := uni(unhex("00 04 07 3301 ab603742 01"))
	runTrials(t, func(t *testing.T, c trial) {
		w := newWorld(t)
		bystander, served := w.establish(nil, nil)
		e := w.bareClient()
		if got := e.verdict(c.play(e)); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
		if bystander.uni([]byte("fine")); len(served.streams) != 1 {
			t.Errorf("another session ended with %v", bystander.closed)
		}
	}, eitherEnd(clientControl), inSession(ask(connect)), map[string]trial{
		"a push stream":               {uni(unhex("01 00")), "close 0x103"},
		"MAX_PUSH_ID goes down":       {uni(clientControl, unhex("0d 01 05 0d 01 05 0d 01 04")), "close 0x108"},
		"PUSH_PROMISE":                {ask(unhex("05 01 00")), "close 0x105"},
		"DATA before HEADERS":         {ask(unhex("00 00")), "close 0x105"},
		"unknown frames first":        {ask(unhex("21 00 21 02 0000"), connect), "200"},
		"WT_STREAM after a frame":     {ask(unhex("21 00 4041 00")), "close 0x106"},
		"an empty request":            {ask().fin(), "reset 0x10d"},
		"a request without HEADERS":   {ask(unhex("21 00")).fin(), "reset 0x10d"},
		"a request that is reset":     {ask(connect[:9]).reset(), "reset 0x10d"},
		"an end within a head":        {ask(unhex("01")).fin(), "close 0x106"},
		"an end within HEADERS":       {ask(connect[:9]).fin(), "close 0x106"},
		"an empty section":            {section(""), "close 0x200"},
		"a dynamic reference":         {section("0000 80"), "close 0x200"},
		"a static index out of range": {section("0000 ff40"), "close 0x200"},
		"a malformed request":         {ask(request("Upper", "case")), "reset 0x10e"},
		"a huge frame of HEADERS":     {ask(unhex("01 bfffffff")), "431"},
		"a section that expands":      {section("0000" + strings.Repeat("dd", 1000)), "431"},
		"GET":                         {bidi(ordinary("GET", "/?a")), "200"},
		"GET elsewhere":               {bidi(ordinary("GET", "/a")), "404"},
		"POST":                        {bidi(ordinary("POST", "/"), unhex("00 01 00")), "405"},
		"a tunnel":                    {bidi(headers(":method", "CONNECT", ":authority", "a:1")), "501"},
		"a WebSocket":                 {ask(upgrade("websocket")), "501"},
		"a session in capsules":       {uni(unhex("00 04 02 3301")).then(bidi(upgrade(h3.LegacyToken))), "501"},
		"an earlier draft":            {legacy.then(bidi(upgrade(h3.LegacyToken))), "200"},
		"two drafts mixed":            {legacy.then(bidi(connect)), "reset 0x10e"},
		"no datagrams":                {uni(unhex("00 04 05 ac7cf000 01")).then(bidi(connect)), "reset 0x10e"},
		"a request before SETTINGS":   {bidi(connect), "nothing"},
		"a second session":            {ask(connect).then(bidi(connect)), "reset 0x10b"},
		"GET beside a session":        {ask(connect).then(bidi(ordinary("GET", "/"))), "200"},
	})
}

// asked opens a bare server's control stream, and returns the request that follows.
func asked(control []byte) play {
	return uni(control).then(func(e *end) *tape {
		if i := slices.IndexFunc(e.streams, func(t *tape) bool { return t.Bidirectional() }); i >= 0 {
			return e.streams[i]
		}
		return nil
	})
}

func TestABadServer(t *testing.T) {
	answer := func(b ...[]byte) play { return asked(serverControl).write(b...) }
	ok := headers(":status", "200", "wt-protocol", `"a";q=1`)
	runTrials(t, func(t *testing.T, c trial) {
		e := newWorld(t).bareServer(&webtransport.Config{Protocols: []string{"a"}})
		e.settle()
		if got := e.verdict(c.play(e)); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
		if e.RunFor(13 * time.Second); e.client.closed == nil && !e.client.open {
			t.Error("the client waits for ever")
		}
	}, eitherEnd(serverControl), inSession(answer(ok)), map[string]trial{
		"a push stream":           {uni(unhex("01 00")), "close 0x108"},
		"PUSH_PROMISE":            {answer(unhex("05 01 00")), "close 0x108"},
		"MAX_PUSH_ID":             {uni(serverControl, unhex("0d 01 00")), "close 0x105"},
		"GOAWAY names no request": {uni(serverControl, unhex("07 01 01")), "close 0x108"},
		"GOAWAY at once":          {uni(serverControl, unhex("07 01 00")), "close 0x100"},
		"a request":               {bidi(ordinary("GET", "/")), "close 0x103"},
		"only HTTP/3":             {uni(unhex("00 04 00")), "close 0x212c0d48"},
		"no extended CONNECT":     {uni(clientControl), "close 0x212c0d48"},
		"DATA before HEADERS":     {answer(headers(":status", "103"), unhex("00 00")), "close 0x105"},
		"an interim response":     {answer(headers(":status", "103"), ok), "nothing"},
		"no response":             {answer().fin(), "reset 0x10e"},
		"a malformed response":    {answer(headers(":status", "20")), "reset 0x10e"},
		"a huge response":         {answer(unhex("01 bfffffff")), "reset 0x107"},
		"a redirection":           {answer(headers(":status", "302", "location", "/b")), "close 0x100"},
		"no protocol":             {answer(accepted), "reset 0x817b3dd"},
		"a protocol as a token":   {answer(headers(":status", "200", "wt-protocol", "a")), "reset 0x817b3dd"},
		"another protocol":        {answer(headers(":status", "200", "wt-protocol", `"b"`)), "reset 0x817b3dd"},
	})
}

// What came with a connection's end is still read, but closing it again does nothing.
func TestAFaultThatComesWithTheConnectionsEnd(t *testing.T) {
	instant := netsim.LinkConfig{RTT: 20 * time.Millisecond} // which keeps the two in one batch
	t.Run("a client's", func(t *testing.T) {
		w := newWorld(t, instant)
		w.serve(nil)
		e := w.bareClient()
		e.do(func() { e.start(true, unhex("00 01 ff")) })
		e.do(func() { e.conn.Close(uint64(h3.NoError), "") })
		w.await("the end", func() bool { return w.server.closed != nil })
	})
	t.Run("a refusal with a body", func(t *testing.T) {
		e := newWorld(t, instant).bareServer(nil)
		e.settle()
		request := asked(serverControl)(e)
		e.do(func() { _, _ = request.Write(append(headers(":status", "403"), unhex("00 01 ff")...)) })
		e.do(func() { e.conn.Close(uint64(h3.NoError), "") })
		e.await("the end", func() bool { return e.client.closed != nil })
		if refused, ok := errors.AsType[*webtransport.RefusedError](e.client.closed); !ok || refused.Status != 403 {
			t.Error(e.client.closed)
		}
	})
}
