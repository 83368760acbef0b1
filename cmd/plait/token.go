package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/plait-quic/plait/cmd/plait/internal/credentials"
	"github.com/plait-quic/plait/internal/textfile"
	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/moqt/token"
)

func init() { register(newTokenCommand) }

func newTokenCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "token",
		Short: "Make keys, and issue and inspect a relay's tokens",
		Example: `  plait token key issuer.key
  plait token issue --key issuer.key --subscribe live --rules live --expires 8h > viewer.token
  plait relay --token-key issuer.key.pub`,
	}
	cmd.AddCommand(newTokenKeyCommand(), newTokenIssueCommand(), newTokenInspectCommand())
	return cmd
}

type keyReport struct {
	KeyID      string          `json:"key_id"`
	Algorithm  token.Algorithm `json:"algorithm"`
	PrivateKey string          `json:"private_key_file"`
	PublicKey  string          `json:"public_key_file"`
}

func newTokenKeyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "key FILE",
		Short: "Make a key",
		Long: `Write a new private key to FILE, for issuing tokens, and its public key to
FILE.pub, for relays. No file is replaced.`,
		Example: "  plait token key issuer.key\n  plait token key quantum.key --algorithm ML-DSA-65",
		Args:    cobra.ExactArgs(1),
	}
	algorithm, asJSON := cmd.Flags().String("algorithm", string(token.EdDSA), "`NAME`: EdDSA or ML-DSA-65"), jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		key, err := token.GenerateKey(token.Algorithm(*algorithm))
		if err != nil {
			return usagef("--algorithm: %w", err)
		}
		r := keyReport{KeyID: key.Public().ID(), Algorithm: key.Public().Algorithm(), PrivateKey: args[0]}
		if r.PublicKey, err = credentials.WriteKey(r.PrivateKey, key); err != nil {
			return usagef("%w", err)
		}
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), r)
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s key %s\n%s issues tokens: keep it secret\n%s is for plait relay --token-key\n",
			r.Algorithm, r.KeyID, r.PrivateKey, r.PublicKey)
		return err
	}
	return cmd
}

// A tokenReport describes a token. A prefix is a list of fields.
type tokenReport struct {
	Token     string          `json:"token,omitempty"`
	KeyID     string          `json:"key_id"`
	Algorithm token.Algorithm `json:"algorithm"`
	Subject   string          `json:"subject"`
	NotBefore time.Time       `json:"not_before,omitzero"`
	Expires   time.Time       `json:"expires"`
	Publish   token.Scope     `json:"publish"`
	Subscribe token.Scope     `json:"subscribe"`
	Rules     token.Scope     `json:"rules"`
	Verified  bool            `json:"verified"`
}

func describeToken(text string) (tokenReport, error) {
	u, err := token.Inspect(text)
	g := u.Grant
	return tokenReport{
		KeyID: u.KeyID, Algorithm: u.Algorithm, Subject: g.Subject, NotBefore: g.NotBefore.UTC(), Expires: g.Expires.UTC(),
		Publish: append(token.Scope{}, g.Publish...), Subscribe: append(token.Scope{}, g.Subscribe...), Rules: append(token.Scope{}, g.Rules...),
	}, err
}

func newTokenIssueCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "issue --key FILE [--publish PREFIX]... [--subscribe PREFIX]... [--rules PREFIX]...",
		Short: "Print a new token",
		Long: `Print a token that grants rights under namespace prefixes. A prefix matches whole
fields: live covers live/cam, and not lively. A lone / covers every namespace.`,
		Example: "  plait token issue --key issuer.key --publish live/cam --subject studio --expires 720h",
		Args:    cobra.NoArgs,
	}
	var (
		keyFile  string
		grant    token.Grant
		lifetime = textfile.Duration(time.Hour)
	)
	requiredFlag(cmd, &keyFile, "key", "the private key's `FILE`")
	cmd.Flags().Var(scopeFlag{&grant.Publish}, "publish", "allow publishing under this `PREFIX` (repeatable)")
	cmd.Flags().Var(scopeFlag{&grant.Subscribe}, "subscribe", "allow subscribing, fetching and listing under this `PREFIX` (repeatable)")
	cmd.Flags().Var(scopeFlag{&grant.Rules}, "rules", "allow MoMQ rules for the tracks under this `PREFIX` (repeatable)")
	cmd.Flags().StringVar(&grant.Subject, "subject", "", "the `NAME` of the holder, for your own records")
	cmd.Flags().Var(&lifetime, "expires", "the `TIME` from now until the token expires")
	cmd.MarkFlagsOneRequired("publish", "subscribe", "rules")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if lifetime.Std() < time.Second {
			return usagef("--expires: must be at least 1s")
		}
		key, err := credentials.ReadPrivateKey(keyFile)
		if err != nil {
			return usagef("--key: %w", err)
		}
		grant.Expires = time.Now().Add(lifetime.Std()).Round(time.Second)
		text, err := key.Issue(grant)
		if err != nil {
			return usagef("%w", err)
		}
		if !*asJSON {
			_, err = fmt.Fprintln(cmd.OutOrStdout(), text)
			return err
		}
		report, err := describeToken(text)
		if err != nil {
			return err
		}
		report.Token, report.Verified = text, true
		return printJSON(cmd.OutOrStdout(), report)
	}
	return cmd
}

// A scopeFlag adds a prefix each time that it is given.
type scopeFlag struct{ scope *token.Scope }

func (scopeFlag) String() string { return "" }
func (scopeFlag) Type() string   { return "prefix" }

func (f scopeFlag) Set(text string) (err error) {
	prefix := moqt.Namespace{}
	// An empty text, as from a variable that is not set, must not grant everything.
	if text != "/" {
		if prefix, err = moqt.ParseNamespace(strings.TrimSuffix(text, "/")); err != nil {
			return err
		}
	}
	if strings.Contains(text, "*") {
		return errors.New("there are no wildcards: a prefix covers all that lies under it, and a lone / covers everything")
	}
	*f.scope = append(*f.scope, prefix)
	return nil
}

func newTokenInspectCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "inspect [--token-key FILE]... < TOKEN",
		Short: "Print what a token grants",
		Long: `Print what a token claims. It comes from standard input, --token or --token-file.
With --token-key, also verify it as a relay would, and fail if it would be refused.`,
		Example: "  plait token inspect --token-key issuer.key.pub < viewer.token",
		Args:    cobra.NoArgs,
	}
	source, asJSON := addTokenFlags(cmd), jsonFlag(cmd)
	keyFiles := cmd.Flags().StringArray("token-key", nil, "verify with the public key in this `FILE` (repeatable)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		keys, err := credentials.ReadPublicKeys(*keyFiles)
		if err != nil {
			return usagef("--token-key: %w", err)
		}
		text, err := source.read()
		if err == nil && text == nil {
			text, err = interruptibly(cmd.Context(), func() ([]byte, error) { return credentials.TokenFrom("standard input", cmd.InOrStdin()) })
		}
		if err != nil {
			return usagef("%w", err)
		}
		report, err := describeToken(string(text))
		if err != nil {
			return usagef("%w", err)
		}
		var refusal error
		if len(keys) > 0 {
			_, refusal = token.Verify(string(text), time.Now(), keys...)
			report.Verified = refusal == nil
		}
		if *asJSON {
			return cmp.Or(printJSON(cmd.OutOrStdout(), report), refusal)
		}
		return cmp.Or(report.print(cmd.OutOrStdout()), refusal)
	}
	return cmd
}

// print quotes whatever the token's author chose.
func (r tokenReport) print(w io.Writer) error {
	var text strings.Builder
	line := func(name, value string) { fmt.Fprintf(&text, "%-11s %s\n", name, value) }
	line("key", fmt.Sprintf("%q (%s)", r.KeyID, r.Algorithm))
	if r.Subject != "" {
		line("subject", strconv.Quote(r.Subject))
	}
	if !r.NotBefore.IsZero() {
		line("not before", r.NotBefore.Format(time.RFC3339))
	}
	if r.Expires.After(time.Now()) {
		line("expires", r.Expires.Format(time.RFC3339))
	} else {
		line("expired", r.Expires.Format(time.RFC3339))
	}
	for i, scope := range []token.Scope{r.Publish, r.Subscribe, r.Rules} {
		for _, prefix := range scope {
			covers := "everything"
			if len(prefix) > 0 {
				covers = strconv.Quote(prefix.String())
			}
			line([]string{"publish", "subscribe", "rules"}[i], covers)
		}
	}
	line("verified", strconv.FormatBool(r.Verified))
	_, err := io.WriteString(w, text.String())
	return err
}
