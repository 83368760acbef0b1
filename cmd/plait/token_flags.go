package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/plait-quic/plait/cmd/plait/internal/credentials"
	"github.com/plait-quic/plait/moqt"
)

// tokenFlags give the token that a client presents.
type tokenFlags struct{ text, file string }

func addTokenFlags(cmd *cobra.Command) *tokenFlags {
	f := new(tokenFlags)
	cmd.Flags().StringVar(&f.text, "token", "", "the authorization `TOKEN`, which other users of this host can see here")
	cmd.Flags().StringVar(&f.file, "token-file", "", "read the authorization token from this `FILE`")
	cmd.MarkFlagsMutuallyExclusive("token", "token-file")
	return f
}

// read returns the token for moqt.Config, or nil.
func (f *tokenFlags) read() (text []byte, err error) {
	if f.text != "" {
		text, err = credentials.TokenFrom("--token", strings.NewReader(f.text))
	} else if f.file != "" {
		text, err = credentials.ReadToken(f.file)
	}
	if err != nil {
		return nil, usagef("%w", err)
	}
	return text, nil
}

// explainRefusal says what to do about a request that was refused for its token.
func explainRefusal(err error) error {
	refused, _ := errors.AsType[*moqt.RequestError](err)
	ended, _ := errors.AsType[*moqt.DoneError](err)
	switch {
	case refused != nil && refused.Code == moqt.CodeUnauthorized:
		return fmt.Errorf("%w; give --token-file a token that grants this, from a key that the relay trusts", err)
	case refused != nil && refused.Code == moqt.CodeExpiredToken, ended != nil && ended.Status == moqt.DoneUnauthorized:
		return fmt.Errorf("%w; get a new token", err)
	}
	return err
}
