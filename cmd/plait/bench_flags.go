package main

import (
	"crypto/tls"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/plait-quic/plait/moqt"
)

// testerFlags are what bench and interop, which test any relay, have in common.
type testerFlags struct {
	relay    string
	draft    uint8
	tls      *clientTLSFlags
	token    *tokenFlags
	endpoint *endpointFlags
}

func addTesterFlags(cmd *cobra.Command) *testerFlags {
	f := &testerFlags{tls: addClientTLSFlags(cmd), token: addTokenFlags(cmd), endpoint: addEndpointFlags(cmd)}
	cmd.Flags().Uint8Var(&f.draft, "draft", 0, "offer only the MoQT draft of this `number`, one of "+draftNumbers()+" (default all)")
	return f
}

func draftNumbers() string {
	return strings.Trim(fmt.Sprintf("%d", slices.Sorted(slices.Values(moqt.Drafts()))), "[]")
}

// target returns how to reach the relay. It touches no network.
func (f *testerFlags) target() (url moqt.URL, tlsConfig *tls.Config, session *moqt.Config, err error) {
	session = new(moqt.Config)
	if draft := moqt.Draft(f.draft); slices.Contains(moqt.Drafts(), draft) {
		session.Drafts = []moqt.Draft{draft}
	} else if draft != 0 {
		return url, nil, nil, usagef("--draft %d: want one of %s", f.draft, draftNumbers())
	}
	if url, err = moqt.ParseURL(f.relay); err != nil {
		return url, nil, nil, usagef("--relay: %w", err)
	}
	if session.Token, err = f.token.read(); err != nil {
		return url, nil, nil, err
	}
	if session.Transport, err = f.endpoint.config(); err != nil {
		return url, nil, nil, err
	}
	tlsConfig, err = f.tls.config(url.Host)
	return url, tlsConfig, session, err
}
