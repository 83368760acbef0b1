package moqinterop

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/transport"
)

// ErrUnknownCase is the error for which the runner expects exit status 127.
var ErrUnknownCase = errors.New("unknown test case")

// A Config says which relay to test, and how.
type Config struct {
	URL moqt.URL
	TLS *tls.Config
	// Session configures each session, and may be nil.
	Session *moqt.Config
	// Case is the one to run. Empty is all.
	Case string
	// Client names this program in the report.
	Client string
	// Logger hears of each step, and may be nil.
	Logger *slog.Logger
}

// Run writes the report to w as the cases end. It returns an error unless all passed.
func Run(ctx context.Context, w io.Writer, config Config) error {
	chosen := cases
	if config.Case != "" {
		i := slices.IndexFunc(cases, func(c testCase) bool { return strings.EqualFold(c.name, config.Case) })
		if i < 0 {
			return fmt.Errorf("%w %q: want one of %s", ErrUnknownCase, config.Case, strings.Join(Cases(), ", "))
		}
		chosen = cases[i : i+1]
	}
	// The URL's path stays out of the report, since it may hold a token.
	relay := net.JoinHostPort(config.URL.Host, strconv.Itoa(int(config.URL.Port)))
	if _, err := fmt.Fprintf(w, "TAP version 14\n# %s\n# Relay: %s\n1..%d\n", config.Client, relay, len(chosen)); err != nil {
		return err
	}
	failed, err := runCases(ctx, w, &config, chosen)
	switch {
	case err != nil:
		fmt.Fprintf(w, "Bail out! %q\n", err.Error())
		return err
	case failed > 0:
		return fmt.Errorf("%d of %d cases failed", failed, len(chosen))
	}
	return nil
}

func runCases(ctx context.Context, w io.Writer, config *Config, chosen []testCase) (failed int, err error) {
	addr, err := config.URL.Resolve(ctx)
	if err != nil {
		return 0, err
	}
	endpoint, err := transport.NewEndpoint(transport.EndpointConfig{Loops: 1})
	if err != nil {
		return 0, err
	}
	defer endpoint.Close()
	loop, results := endpoint.Loops()[0], make(chan result, 1)
	for i, c := range chosen {
		loop.Do(func() { begin(loop, addr, config, c, func(r result) { results <- r }) })
		select {
		case <-ctx.Done():
			return failed, errors.New("interrupted")
		case r := <-results:
			if r.err != nil {
				failed++
			}
			if _, err := io.WriteString(w, r.testPoint(i+1, c.name)); err != nil {
				return failed, err
			}
		}
	}
	return failed, nil
}

// testPoint returns a TAP line and its YAML diagnostics. Go's quoting is YAML's
// too, and keeps the relay's words on their line.
func (r result) testPoint(number int, name string) string {
	var b strings.Builder
	if r.err != nil {
		b.WriteString("not ")
	}
	fmt.Fprintf(&b, "ok %d - %s\n  ---\n  duration_ms: %d\n", number, name, r.duration.Milliseconds())
	for _, c := range r.connections {
		fmt.Fprintf(&b, "  %s: %q\n", strings.TrimPrefix(string(c.role)+"_connection_id", "_"), c.id)
	}
	if r.err != nil {
		fmt.Fprintf(&b, "  expected: %s\n  received: %+q\n", r.expected, r.err.Error())
	}
	b.WriteString("  ...\n")
	return b.String()
}
