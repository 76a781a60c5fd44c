// Worker scores Arrow record batches from NATS JetStream, or from files.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/volley-inference/volley/internal/config"
	"github.com/volley-inference/volley/internal/config/secret"
	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/report/errtext"
)

const exitFailed, exitUsage, exitRowsFailed = 1, 2, 3

// gateError is for work that was finished, but not well enough.
type gateError struct{ error }

func main() { os.Exit(execute()) }

func execute() int {
	setting.SpellAsFlags()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)

	started := false
	root := &cobra.Command{
		Use:   "worker",
		Short: "Volley scores files, or Arrow and JSON messages from NATS JetStream",
		Long: "Volley scores files, or Arrow and JSON messages from NATS JetStream.\n\n" +
			"Each command has a --help of its own.",
		Example: `  worker score examples/penguins.csv --model examples/penguins.json --output scores.csv
  worker run --model examples/penguins.json`,
		SilenceUsage:  true,
		SilenceErrors: true,
		PersistentPreRunE: func(command *cobra.Command, _ []string) error {
			started = true
			return config.RefuseSecrets(command.Flags())
		},
	}
	root.SetUsageFunc(printUsage)
	cobra.EnableCommandSorting = false
	root.AddCommand(scoreCommand(), runCommand(), checkCommand(), sendCommand(), tailCommand(), statusCommand(),
		deadLettersCommand(), versionCommand())
	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	for line := range strings.Lines(secret.Hide(err.Error())) {
		fmt.Fprintln(os.Stderr, "worker:", errtext.Printable(strings.TrimSuffix(line, "\n")))
	}
	if _, isUsage := errors.AsType[config.UsageError](err); isUsage || !started {
		fmt.Fprintf(os.Stderr, "See %s --help.\n", command.CommandPath())
		return exitUsage
	}
	if _, isGate := errors.AsType[gateError](err); isGate {
		return exitRowsFailed
	}
	return exitFailed
}
