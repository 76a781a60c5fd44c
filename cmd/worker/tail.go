package main

import (
	"cmp"
	"context"
	"errors"
	"math"
	"os"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/spf13/cobra"

	"github.com/volley-inference/volley/internal/config"
	"github.com/volley-inference/volley/internal/format/jsonl"
	"github.com/volley-inference/volley/internal/format/message"
	"github.com/volley-inference/volley/internal/jet/streams"
	"github.com/volley-inference/volley/internal/service"
	"github.com/volley-inference/volley/internal/wire"
)

func tailCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "tail SUBJECT",
		Short:   "Print the rows of messages as JSON Lines",
		Long:    "Print the rows of the messages on a subject as JSON Lines, from the oldest on, and wait for more.",
		Example: "  worker tail volley.penguins.out --rows 10",
		Args:    cobra.ExactArgs(1),
	}
	rows := command.Flags().Uint("rows", 0, "exit after so many `ROWS`")
	onlyNew := command.Flags().Bool("new", false, "skip the messages that are stored already")
	flags := config.AddFlags(command.Flags(), 0)
	command.RunE = func(command *cobra.Command, subject []string) error {
		all, err := loadAll(flags)
		if err != nil {
			return err
		}
		if err := streams.CheckSubject("the subject", subject[0], true); err != nil {
			return config.Usage("%w", err)
		}
		return tail(command.Context(), all[0], subject[0], int(*rows), *onlyNew)
	}
	return command
}

var errEnough = errors.New("enough rows")

func tail(ctx context.Context, s service.Setup, subject string, limit int, onlyNew bool) error {
	b, err := s.Connect()
	if err != nil {
		return err
	}
	defer b.Close()
	stream, err := ensureStream(ctx, s, b, subject)
	if err != nil {
		return err
	}
	from := streams.From{Follow: true}
	if onlyNew {
		from.Sequence = stream.CachedInfo().State.LastSeq + 1
	}
	parser := message.NewParser(wire.MaxDecodedBytes)
	left := cmp.Or(limit, math.MaxInt)
	err = streams.Read(ctx, b, stream, subject, from, func(msg jetstream.Msg, meta *jetstream.MsgMetadata) error {
		rows, _, err := parser.Show(msg.Data(), left)
		if err != nil {
			s.Log.Warn("skipping a message that is unreadable", "sequence", meta.Sequence.Stream, "error", err)
		}
		if len(rows) == 0 {
			return nil
		}
		if _, err := os.Stdout.Write(jsonl.Lines.Join(rows)); err != nil {
			return err
		}
		left -= len(rows)
		if left == 0 {
			return errEnough
		}
		return nil
	})
	if errors.Is(err, errEnough) || ctx.Err() != nil {
		return nil
	}
	return err
}
