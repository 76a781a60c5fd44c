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
	"github.com/volley-inference/volley/internal/jet/roster"
	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/report/outage"
	"github.com/volley-inference/volley/internal/service"
)

type statusOptions struct {
	name                 string
	watch, asJSON, check bool
}

func statusCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "status",
		Short:   "Show each pipeline's backlog, rate, dead letters and live workers",
		Example: "  worker status --watch\n  worker status --name penguins --json --check",
		Args:    cobra.NoArgs,
	}
	var o statusOptions
	set := command.Flags()
	set.BoolVar(&o.watch, "watch", false, "show it anew each second")
	set.BoolVar(&o.asJSON, "json", false, "print each pipeline as a line of JSON")
	set.BoolVar(&o.check, "check",
		false, "exit 1 if a worker has a problem, input was lost, or a backlog has no worker")
	set.StringVar(&o.name, "name", "", "only the pipeline of this `NAME`")
	command.MarkFlagsMutuallyExclusive("watch", "check")
	flags := config.AddFlags(set, 0)
	command.RunE = func(command *cobra.Command, _ []string) error {
		all, err := loadAll(flags)
		if err != nil {
			return err
		}
		ctx := command.Context()
		err = status(ctx, all[0], o)
		if errors.Is(err, ctx.Err()) {
			return nil
		}
		return err
	}
	return command
}

func status(ctx context.Context, s service.Setup, o statusOptions) error {
	b, err := s.Connect()
	if err != nil {
		return err
	}
	defer b.Close()
	pipelines, err := roster.Survey(ctx, b, nil)
	if err != nil && !o.watch {
		return err
	}
	// Rates need two surveys.
	for outage.Sleep(ctx, 700*time.Millisecond) {
		pipelines, err = roster.Survey(ctx, b, pipelines)
		if o.watch && !o.asJSON && isTerminal(os.Stdout) {
			fmt.Print("\x1b[H\x1b[2J")
		}
		if err == nil {
			err = o.print(pipelines)
		}
		if !o.watch {
			return err
		}
		if err != nil && ctx.Err() == nil {
			s.Log.Warn("no status", "error", err)
		}
	}
	return nil
}

func (o statusOptions) print(all []roster.Pipeline) error {
	isOther := func(p roster.Pipeline) bool { return o.name != "" && p.Name != o.name }
	chosen := slices.DeleteFunc(slices.Clone(all), isOther)
	if len(all) == 0 {
		return errors.New("no pipeline has run on this server; start one with worker run")
	}
	if len(chosen) == 0 {
		return fmt.Errorf("--name: no pipeline is called %q; leave it out to see all", o.name)
	}
	show := printPipeline
	if o.asJSON {
		show = func(p roster.Pipeline) error { return json.NewEncoder(os.Stdout).Encode(p) }
	}
	var problems []error
	for _, p := range chosen {
		if err := show(p); err != nil {
			return err
		}
		problems = append(problems, p.Problem())
	}
	if o.check {
		return errors.Join(problems...)
	}
	return nil
}

func printPipeline(p roster.Pipeline) error {
	drain := "not shrinking"
	if p.Backlog == 0 && p.Input != "" {
		drain = "keeping up"
	} else if p.DrainSeconds != nil {
		drain = "drained in " + (time.Duration(min(*p.DrainSeconds, 1e9)+1) * time.Second).String()
	}
	fmt.Println(errtext.Printable(fmt.Sprintf("%s (%s)", p.Name, cmp.Or(p.Input, "not started"))))
	fmt.Printf("  backlog       %d messages, %s\n", p.Backlog, drain)
	fmt.Printf("  rate          %.0f rows/s in %.0f messages/s\n", p.RowsPerSecond, p.MessagesPerSecond)
	fmt.Printf("  dead letters  %d\n", p.DeadLetters)
	if p.Lost != "" {
		fmt.Printf("  %s\n", errtext.Printable(p.Lost))
	}
	fmt.Printf("  workers       %d\n", len(p.Workers))
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for i, w := range p.Workers {
		if i == 0 {
			_, _ = fmt.Fprintln(table,
				"    WORKER\tMODEL VERSION\tSCORED\tFAILED\tSKIPPED\tAT MODEL\tAT SINKS\tPROBLEM")
		}
		_, _ = fmt.Fprintf(table, "    %s\t%s\t%d\t%d\t%d\t%d\t%d\t%s\n",
			errtext.Printable(w.ID), errtext.Printable(w.ModelVersion),
			w.Scored, w.Failed, w.Skipped, w.Scoring, w.Storing, errtext.Printable(cmp.Or(w.Problem, "none")))
	}
	printScores(table, p.Workers)
	printDrift(table, p.Workers)
	printLookups(table, p.Workers)
	printWindows(table, p.Workers)
	return table.Flush()
}
