package main

import (
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/plait-quic/plait/bench/lab"
	"github.com/plait-quic/plait/bench/moqbench"
	"github.com/plait-quic/plait/cmd/plait/internal/moqinterop"
	"github.com/plait-quic/plait/momq"
	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/moqt/token"
)

// addCompletions tells the shell what can follow each command and flag. Files
// are offered only where the help says FILE or DIR.
func addCompletions(cmd *cobra.Command) {
	cmd.ValidArgsFunction = completeArgument(cmd)
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		_ = cmd.RegisterFlagCompletionFunc(flag.Name, completeFlag(flag)) // it fails only for a second one
	})
	for _, sub := range cmd.Commands() {
		addCompletions(sub)
	}
}

func completeArgument(cmd *cobra.Command) cobra.CompletionFunc {
	_, usage, _ := strings.Cut(cmd.Use, " ")
	switch placeholder, _, _ := strings.Cut(usage, " "); strings.Trim(placeholder, "[]") {
	case "SCENARIO":
		return namesOrFiles(lab.Builtins())
	case "PROFILE":
		return namesOrFiles(moqbench.Builtins())
	case "FILE":
		return namesOrFiles(nil)
	}
	return cobra.NoFileCompletions
}

func completeFlag(flag *pflag.Flag) cobra.CompletionFunc {
	placeholder, _ := pflag.UnquoteUsage(flag)
	switch strings.ToUpper(placeholder) {
	case "FILE":
		return namesOrFiles(nil)
	case "DIR":
		return cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
	case "RULES":
		return namesOrFiles(momq.RuleSets())
	}
	switch flag.Name {
	case "path":
		return completeInterfaces
	case "config":
		return completeConfigs
	case "test":
		return oneOf(moqinterop.Cases()...)
	case "algorithm":
		return oneOf(string(token.EdDSA), string(token.MLDSA65))
	case "log-level":
		return oneOf("debug", "info", "warn", "error")
	case "log-format":
		return oneOf("text", "json")
	case "draft":
		var numbers []string
		for _, draft := range moqt.Drafts() {
			numbers = append(numbers, strconv.Itoa(int(draft)))
		}
		return oneOf(numbers...)
	}
	return cobra.NoFileCompletions
}

func oneOf(names ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(names, cobra.ShellCompDirectiveNoFileComp)
}

// namesOrFiles leaves it to the shell to offer files once no name fits.
func namesOrFiles(names []string) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		unfit := func(name string) bool { return !strings.HasPrefix(name, typed) }
		return slices.DeleteFunc(slices.Clone(names), unfit), cobra.ShellCompDirectiveDefault
	}
}

// completeInterfaces adds no space, since labels may follow.
func completeInterfaces(*cobra.Command, []string, string) (names []string, _ cobra.ShellCompDirective) {
	interfaces, _ := net.Interfaces() // a shell has no use for the error
	for _, i := range interfaces {
		names = append(names, i.Name)
	}
	return names, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
}

func completeConfigs(_ *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
	if len(args) > 0 {
		if scenario, err := lab.Load(args[0]); err == nil {
			for _, config := range scenario.Configs {
				names = append(names, config.Name)
			}
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
