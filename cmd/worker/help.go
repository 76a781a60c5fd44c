package main

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/volley-inference/volley/internal/config"
)

// commonKey is the annotation that lists the flags which a command's help starts with.
const commonKey = "common"

func commonFlags(names string) map[string]string { return map[string]string{commonKey: names} }

// printUsage takes the place of cobra's template, which would show all flags in one list.
func printUsage(command *cobra.Command) error {
	out := command.OutOrStderr()
	if command.HasAvailableSubCommands() {
		_, _ = fmt.Fprintf(out, "Usage:\n  %s [command]\n", command.CommandPath())
	} else {
		_, _ = fmt.Fprintf(out, "Usage:\n  %s\n", command.UseLine())
	}
	if command.HasExample() {
		_, _ = fmt.Fprintf(out, "\nExamples:\n%s\n", command.Example)
	}
	if command.HasAvailableSubCommands() {
		printCommands(out, command)
	}
	printFlags(out, command)
	return nil
}

func printCommands(out io.Writer, parent *cobra.Command) {
	_, _ = fmt.Fprint(out, "\nAvailable Commands:\n")
	for _, command := range parent.Commands() {
		if !command.Hidden {
			_, _ = fmt.Fprintf(out, "  %-*s %s\n", command.NamePadding(), command.Name(), command.Short)
		}
	}
}

// printFlags shows the common flags and the command's own, and then the other settings by topic.
func printFlags(out io.Writer, command *cobra.Command) {
	all := command.Flags()
	first := newFlagList()
	for _, name := range strings.Fields(command.Annotations[commonKey]) {
		first.AddFlag(all.Lookup(name))
	}
	all.VisitAll(func(flag *pflag.Flag) {
		if !config.IsSetting(flag) && first.Lookup(flag.Name) == nil {
			first.AddFlag(flag)
		}
	})
	printFlagList(out, "Flags", first)

	for _, topic := range config.Topics {
		list := newFlagList()
		for _, key := range topic.Keys {
			name := config.FlagName(key)
			if flag := all.Lookup(name); flag != nil && first.Lookup(name) == nil {
				list.AddFlag(flag)
			}
		}
		printFlagList(out, topic.Title, list)
	}
}

func newFlagList() *pflag.FlagSet {
	list := pflag.NewFlagSet("", pflag.ContinueOnError)
	list.SortFlags = false
	return list
}

func printFlagList(out io.Writer, title string, list *pflag.FlagSet) {
	if !list.HasAvailableFlags() {
		return
	}
	// In a pipe the width is 0, and each flag stays on one line for grep.
	width, _, _ := term.GetSize(int(os.Stdout.Fd()))
	_, _ = fmt.Fprintf(out, "\n%s:\n%s", title, list.FlagUsagesWrapped(width))
}
