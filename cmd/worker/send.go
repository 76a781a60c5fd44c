package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/dustin/go-humanize/english"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/spf13/cobra"

	"github.com/volley-inference/volley/internal/config"
	"github.com/volley-inference/volley/internal/format/message"
	"github.com/volley-inference/volley/internal/jet/broker"
	"github.com/volley-inference/volley/internal/jet/send"
	"github.com/volley-inference/volley/internal/jet/sendfiles"
	"github.com/volley-inference/volley/internal/jet/streams"
	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/service"
	"github.com/volley-inference/volley/internal/wire"
)

func sendCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "send FILE... --subject SUBJECT",
		Short:   "Publish the rows of files as Arrow or JSON messages",
		Long:    "Publish the rows of files. With - for a file, lines of standard input are published as they arrive.",
		Example: "  worker send examples/penguins.csv --subject volley.penguins.in --rows 10",
		Args:    cobra.MinimumNArgs(1),
	}
	subject := command.Flags().String("subject", "", "`SUBJECT` to publish to")
	rows := command.Flags().Int("rows", sendfiles.DefaultRows, "most `ROWS` in a message")
	format := command.Flags().String("format", "arrow", "`FORMAT` of the messages: arrow, or json for JSON Lines")
	flags := config.AddFlags(command.Flags(), config.Reading)
	command.RunE = func(command *cobra.Command, names []string) error {
		all, err := loadAll(flags)
		switch {
		case err != nil:
			return err
		case *subject == "":
			return config.Usage("name the subject with --subject, as in volley.NAME.in")
		case *format != string(message.Arrow) && *format != string(message.JSON):
			return config.Usage("--format is %q; give arrow or json", *format)
		case *rows < 1 || *rows > wire.MaxRows:
			return config.Usage("--rows must be from 1 to %d", wire.MaxRows)
		}
		if err := streams.CheckSubject("--subject", *subject, false); err != nil {
			return config.Usage("%w", err)
		}
		as := sendfiles.Options{MaxRows: *rows, Format: message.Format(*format)}
		return sendFiles(command.Context(), all[0], names, *subject, as)
	}
	return command
}

// ensureStream lets a producer or reader start before the worker, but says so,
// as the subject may be misspelt.
func ensureStream(ctx context.Context, s service.Setup, b *broker.Broker, subject string) (jetstream.Stream, error) {
	stream, err := streams.Find(ctx, b, subject)
	if !errors.Is(err, jetstream.ErrStreamNotFound) {
		return stream, err
	}
	pipelines, _ := streams.List(ctx, b)
	var used []string
	for _, p := range pipelines {
		used = append(used, p.Input, cmp.Or(p.Output, "(sinks only)"), p.DeadLetter)
	}
	s.Log.Warn("no pipeline uses the subject yet; creating a stream for it",
		"subject", subject, "in_use", errtext.List(used))
	return streams.Ensure(ctx, b, subject, s.Pipeline.Replicas)
}

func sendFiles(ctx context.Context, s service.Setup, names []string, subject string, as sendfiles.Options) error {
	sources, err := s.FindInputs(ctx, names)
	if err != nil {
		return err
	}
	b, err := s.Connect()
	if err != nil {
		return err
	}
	defer b.Close()
	stream, err := ensureStream(ctx, s, b, subject)
	if err != nil {
		return err
	}
	sender, err := send.New(b, stream, subject, s.Log)
	if err != nil {
		return err
	}
	defer sender.Close()
	sent, err := sendfiles.All(ctx, sender, sources, s.ReadOptions(), as)
	if err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "sent %s in %s to %s\n",
		english.Plural(sent.Rows, "row", ""), english.Plural(sent.Messages, "message", ""), subject)
	return nil
}
