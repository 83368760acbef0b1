package interop

import (
	"bufio"
	"context"
	"crypto/tls"
	"flag"
	"fmt"
	"io"
	"net/netip"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/plait-quic/plait/bench/peers/internal/netns"
	"github.com/plait-quic/plait/bench/perf"
	"github.com/plait-quic/plait/internal/selfsigned"
	"github.com/plait-quic/plait/transport"
)

const (
	// serverEnv makes the test binary a testbed's server.
	serverEnv = "PLAIT_INTEROP_SERVER"
	echoALPN  = "echo"
	// serverAddr is on neither link, and reached through both.
	serverAddr = "10.9.0.1:4443"
)

// linkMbits are the links' rates in each direction. Link i is named veth<i> at
// both ends, and joins 10.0.<i>.2 to the server's 10.0.<i>.1.
var linkMbits = [2]int{20, 10}

func TestMain(m *testing.M) {
	if os.Getenv(serverEnv) == "" {
		// The parallel tests mostly wait for their links, so they need no processor each.
		_ = flag.Set("test.parallel", "4") // the command line still overrides it
		m.Run()
	} else if err := serveTestbed(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// serveTestbed prints its fingerprint, and serves on every address. Until its
// input ends, it runs each line as a command and says when that is done.
func serveTestbed() error {
	cert, err := selfsigned.New(time.Now())
	if err != nil {
		return err
	}
	l, err := transport.Listen("0.0.0.0:4443", &tls.Config{Certificates: []tls.Certificate{cert}, NextProtos: []string{perf.ALPN, echoALPN}}, nil)
	if err != nil {
		return err
	}
	go func() {
		for ctx := context.Background(); ; {
			c, err := l.Accept(ctx)
			if err != nil {
				return
			}
			respond := perf.Respond
			if c.TLS().NegotiatedProtocol == echoALPN {
				respond = echo
			}
			go serveStreams(ctx, plaitConn{c}, respond)
		}
	}()
	fmt.Println(selfsigned.FingerprintOf(cert))
	for commands := bufio.NewScanner(os.Stdin); commands.Scan(); {
		if err := netns.Run(commands.Text()); err != nil {
			return err
		}
		fmt.Println("done")
	}
	return nil
}

func echo(s perf.Stream) error {
	if _, err := io.Copy(s, s); err != nil {
		return err
	}
	return s.CloseWrite()
}

// A testbed is this process's namespace and a server's, joined by two shaped links.
type testbed struct {
	*fixture
	commands  io.Writer
	answers   *bufio.Scanner
	server    selfsigned.Fingerprint
	serverPID int
}

// withTestbed runs test in a process and namespace of its own.
func withTestbed(t *testing.T, test func(*testbed)) {
	if t.Parallel(); !inNamespace(t) {
		return
	}
	b := &testbed{fixture: newFixture(t, realLimit)}
	b.startServer()
	b.there("ip link set lo up")
	b.there("ip address add %v/32 dev lo", netip.MustParseAddrPort(serverAddr).Addr())
	for link := range linkMbits {
		b.plug(link)
	}
	test(b)
}

func (b *testbed) plug(link int) {
	b.Helper()
	b.here("ip link add veth%d type veth peer name veth%[1]d netns %d", link, b.serverPID)
	for host, at := range map[int]func(string, ...any){1: b.there, 2: b.here} {
		at("ip address add 10.0.%d.%d/24 dev veth%[1]d", link, host)
		at("tc qdisc add dev veth%d root tbf rate %dmbit burst 16kb latency 50ms", link, linkMbits[link])
		at("ip link set veth%d up", link)
	}
	b.route(link)
	// A new namespace inherits the host's filter, which may refuse what comes by the second route.
	for _, name := range []string{"all", fmt.Sprint("veth", link)} {
		b.check(netns.Set("ipv4/conf/"+name+"/rp_filter", "0"))
	}
}

func (b *testbed) startServer() {
	cmd := exec.CommandContext(b.Context(), os.Args[0])
	cmd.Env, cmd.SysProcAttr, cmd.Stderr = append(os.Environ(), serverEnv+"=1"), netns.Own(), os.Stderr
	commands, err := cmd.StdinPipe()
	b.check(err)
	answers, err := cmd.StdoutPipe()
	b.check(err)
	b.check(cmd.Start())
	b.Cleanup(func() { _ = cmd.Wait() }) // the context kills it
	b.commands, b.answers = commands, bufio.NewScanner(answers)
	b.answers.Scan()
	b.server, err = selfsigned.ParseFingerprint(b.answers.Text())
	b.check(err)
	b.serverPID = cmd.Process.Pid
}

// here runs a command in the client's namespace, and there in the server's.
func (b *testbed) here(format string, args ...any) {
	b.Helper()
	b.check(netns.Run(fmt.Sprintf(format, args...)))
}

func (b *testbed) there(format string, args ...any) {
	b.Helper()
	_, err := fmt.Fprintf(b.commands, format+"\n", args...)
	if b.check(err); !b.answers.Scan() {
		b.Fatal("the server has ended")
	}
}

// route gives a link the default route that DHCP would. The kernel removes it
// with the address, or when the link is taken down.
func (b *testbed) route(link int) {
	b.Helper()
	b.here("ip route replace default via 10.0.%d.1 dev veth%[1]d metric %d", link, link+1)
}

func (b *testbed) dial(protocol string, paths []transport.PathConfig) *transport.Conn {
	b.Helper()
	trust := b.server.ClientConfig()
	trust.NextProtos = []string{protocol}
	c, err := transport.Dial(b.ctx, serverAddr, trust, &transport.Config{Paths: paths})
	b.check(err)
	b.Cleanup(func() {
		if b.Failed() {
			b.Logf("%v; %+v", c.Err(), c.Stats())
		}
		c.Close()
	})
	b.await("two paths", func() bool { return len(activePaths(c)) == 2 })
	return c
}

func activePaths(c *transport.Conn) (locals []netip.Addr) {
	for _, p := range c.Paths() {
		if p.State == transport.PathActive {
			locals = append(locals, p.Local.Addr())
		}
	}
	return locals
}

// carried returns the kernel's count of the bytes that a link has received and sent.
func (b *testbed) carried(link int) (received, sent int) {
	b.Helper()
	table, err := os.ReadFile("/proc/self/net/dev")
	b.check(err)
	columns := strings.Fields(regexp.MustCompile(fmt.Sprintf(`veth%d:(.*)`, link)).FindStringSubmatch(string(table))[1])
	received, err = strconv.Atoi(columns[0])
	b.check(err)
	sent, err = strconv.Atoi(columns[8])
	b.check(err)
	return received, sent
}

// awaitTraffic waits until a link has carried more each way than probes and
// acknowledgments could come to, and returns how long that took.
func (b *testbed) awaitTraffic(link int) time.Duration {
	b.Helper()
	start := time.Now()
	received, sent := b.carried(link)
	b.await(fmt.Sprintf("traffic on veth%d", link), func() bool {
		r, s := b.carried(link)
		return min(r-received, s-sent) > 500*kiB
	})
	return time.Since(start).Round(time.Millisecond)
}
