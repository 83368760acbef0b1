package main

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/plait-quic/plait/cmd/plait/internal/moqinterop"
)

func init() { register(newInteropCommand) }

type interopFlags struct {
	*testerFlags
	test                    string
	list, verbose, insecure bool
}

func newInteropCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "interop",
		Short: "Test a relay as the MoQT interop runner's client",
		Long: `Run the MoQT interop runner's test cases against a relay, and report in TAP.
The environment's RELAY_URL, TESTCASE, TLS_DISABLE_VERIFY=1 and VERBOSE=1 stand in
for flags that are not given. An unknown case exits with 127.`,
		Example: "  plait interop --relay moqt://127.0.0.1:4443 --tls-disable-verify",
		Args:    cobra.NoArgs,
	}
	f := &interopFlags{testerFlags: addTesterFlags(cmd)}
	flags := cmd.Flags()
	flags.StringVarP(&f.relay, "relay", "r", "https://localhost:4443", "the relay's `URL`")
	flags.StringVarP(&f.test, "test", "t", "", "run only the case of this `NAME`")
	flags.BoolVarP(&f.list, "list", "l", false, "list the cases")
	flags.BoolVarP(&f.verbose, "verbose", "v", false, "log each step")
	flags.BoolVar(&f.insecure, "tls-disable-verify", false, "the runner's name for --insecure")
	cmd.MarkFlagsMutuallyExclusive("ca", "fingerprint", "tls-disable-verify")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return f.run(cmd) }
	return cmd
}

// readEnvironment fills in what the command line leaves out.
func (f *interopFlags) readEnvironment(given func(flag string) bool) {
	isSet := func(name string) bool {
		on, err := strconv.ParseBool(os.Getenv(name))
		return on && err == nil
	}
	if !given("relay") {
		f.relay = cmp.Or(os.Getenv("RELAY_URL"), f.relay)
	}
	if !given("test") {
		f.test = os.Getenv("TESTCASE")
	}
	if !given("verbose") {
		f.verbose = isSet("VERBOSE")
	}
	if !given("tls-disable-verify") && !given("insecure") && !given("ca") && !given("fingerprint") {
		f.insecure = isSet("TLS_DISABLE_VERIFY")
	}
	f.tls.Insecure = f.tls.Insecure || f.insecure
}

func (f *interopFlags) run(cmd *cobra.Command) (err error) {
	if f.list {
		_, err := fmt.Fprintln(cmd.OutOrStdout(), strings.Join(moqinterop.Cases(), "\n"))
		return err
	}
	f.readEnvironment(cmd.Flags().Changed)
	config := moqinterop.Config{Case: f.test, Client: "plait interop"}
	if config.URL, config.TLS, config.Session, err = f.target(); err != nil {
		return err
	}
	if f.verbose {
		config.Logger = logger(cmd)
	}
	stopProfiler, err := f.endpoint.startProfiler(logger(cmd))
	if err != nil {
		return err
	}
	defer stopProfiler()
	return moqinterop.Run(cmd.Context(), cmd.OutOrStdout(), config)
}
