package main

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestCompletion(t *testing.T) {
	const files, dirs, noFiles = cobra.ShellCompDirectiveDefault, cobra.ShellCompDirectiveFilterDirs, cobra.ShellCompDirectiveNoFileComp
	for _, c := range []struct {
		line, offers string
		directive    cobra.ShellCompDirective
	}{
		{"re", "relay", noFiles},
		{"token ", "issue", noFiles},
		{"lab star", "starlink-wifi", files},
		{"lab ./", "", files},
		{"lab starlink-wifi --config ", "minrtt", noFiles},
		{"lab missing.toml --config ", "", noFiles},
		{"bench --relay moqt://h audio-", "audio-video", files},
		{"bench --draft ", "18", noFiles},
		{"sub --rules pl", "plait", files},
		{"sub --namespace ", "", noFiles},
		{"sub --output ", "", files},
		{"sub --qlog ", "", dirs},
		{"token issue --rules ", "", noFiles},
		{"token key ", "", files},
		{"relay --config ", "", files},
		{"relay --log-level ", "debug", noFiles},
		{"interop --test ", "setup-only", noFiles},
	} {
		_, stdout, _ := plait(t, append([]string{cobra.ShellCompNoDescRequestCmd}, strings.Split(c.line, " ")...)...)
		words := strings.Fields(stdout)
		offered, directive := words[:len(words)-1], words[len(words)-1]
		if directive != ":"+strconv.Itoa(int(c.directive)) || (c.offers == "") != (len(offered) == 0) || c.offers != "" && !slices.Contains(offered, c.offers) {
			t.Errorf("%q is completed with %q, want %q and directive %d", c.line, words, c.offers, c.directive)
		}
	}
}

func TestCompletionScripts(t *testing.T) {
	for _, shell := range []string{"bash", "zsh", "fish", "powershell"} {
		if status, stdout, _ := plait(t, "completion", shell); status != exitOK || !strings.Contains(stdout, cobra.ShellCompRequestCmd) {
			t.Errorf("%s: status %d, and a script of %d bytes", shell, status, len(stdout))
		}
	}
}
