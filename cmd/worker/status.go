package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/volley-inference/volley/internal/config"
	"github.com/volley-inference/volley/internal/errtext"
	"github.com/volley-inference/volley/internal/jet/roster"
	"github.com/volley-inference/volley/internal/service"
)

func statusCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "status",
		Short:   "Show each pipeline's backlog, rate, dead letters and live workers",
		Example: "  worker status --watch\n  worker status --name penguins --json",
		Args:    cobra.NoArgs,
	}
	watch := command.Flags().Bool("watch", false, "show it anew each second")
	asJSON := command.Flags().Bool("json", false, "print each pipeline as a line of JSON")
	name := command.Flags().String("name", "", "only the pipeline of this `NAME`")
	flags := config.AddFlags(command.Flags(), 0)
	command.RunE = func(command *cobra.Command, _ []string) error {
		all, err := loadAll(flags)
		if err != nil {
			return err
		}
		ctx := command.Context()
		err = status(ctx, all[0], *name, *watch, *asJSON)
		if errors.Is(err, ctx.Err()) {
			return nil
		}
		return err
	}
	return command
}

func status(ctx context.Context, s service.Setup, name string, watch, asJSON bool) error {
	b, err := s.Connect()
	if err != nil {
		return err
	}
	defer b.Close()
	pipelines, err := roster.Survey(ctx, b, nil)
	for again := true; again && (err == nil || watch); again = watch {
		select {
		case <-time.After(700 * time.Millisecond):
		case <-ctx.Done():
			return nil
		}
		pipelines, err = roster.Survey(ctx, b, pipelines)
		if watch && !asJSON && isTerminal(os.Stdout) {
			fmt.Print("\x1b[H\x1b[2J")
		}
		if err == nil {
			err = printStatus(pipelines, name, asJSON)
		}
		if err != nil && watch && ctx.Err() == nil {
			s.Log.Warn("no status", "error", err)
		}
	}
	return err
}

func printStatus(all []roster.Pipeline, name string, asJSON bool) error {
	chosen := slices.DeleteFunc(slices.Clone(all), func(p roster.Pipeline) bool {
		return p.Name != cmp.Or(name, p.Name)
	})
	if len(all) == 0 {
		return errors.New("no pipeline has run on this server; start one with worker run")
	} else if len(chosen) == 0 {
		return fmt.Errorf("--name: no pipeline is called %q; leave it out to see all", name)
	}
	for _, p := range chosen {
		show := printPipeline
		if asJSON {
			show = func(p roster.Pipeline) error { return json.NewEncoder(os.Stdout).Encode(p) }
		}
		if err := show(p); err != nil {
			return err
		}
	}
	return nil
}

func printPipeline(p roster.Pipeline) error {
	drain := "not shrinking"
	if p.Backlog == 0 {
		drain = "keeping up"
	} else if p.DrainSeconds != nil {
		drain = "drained in " + (time.Duration(min(*p.DrainSeconds, 1e9)+1) * time.Second).String()
	}
	fmt.Println(errtext.Printable(fmt.Sprintf("%s (%s)", p.Name, p.Input)))
	fmt.Printf("  backlog       %d messages, %s\n", p.Backlog, drain)
	fmt.Printf("  rate          %.0f rows/s in %.0f messages/s\n", p.RowsPerSecond, p.MessagesPerSecond)
	fmt.Printf("  dead letters  %d\n", p.DeadLetters)
	fmt.Printf("  workers       %d\n", len(p.Workers))
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for i, w := range p.Workers {
		if i == 0 {
			_, _ = fmt.Fprintln(table, "    WORKER\tMODEL VERSION\tSCORED\tFAILED\tAT MODEL\tAT SINKS\tPROBLEM")
		}
		_, _ = fmt.Fprintf(table, "    %s\t%s\t%d\t%d\t%d\t%d\t%s\n",
			errtext.Printable(w.ID), errtext.Printable(w.ModelVersion),
			w.Scored, w.Failed, w.Scoring, w.Storing, errtext.Printable(cmp.Or(w.Problem, "none")))
	}
	return table.Flush()
}
