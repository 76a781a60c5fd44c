package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"
	"github.com/spf13/cobra"

	"github.com/volley-inference/volley/internal/config"
	"github.com/volley-inference/volley/internal/errtext"
	"github.com/volley-inference/volley/internal/files"
	"github.com/volley-inference/volley/internal/format"
	"github.com/volley-inference/volley/internal/format/ipc"
	"github.com/volley-inference/volley/internal/jet/broker"
	"github.com/volley-inference/volley/internal/jet/publish"
	"github.com/volley-inference/volley/internal/jet/streams"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/wire"
)

func sendCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "send FILE... --subject SUBJECT",
		Short:   "Publish the rows of files as Arrow messages",
		Example: "  worker send examples/penguins.csv --subject volley.penguins.in --rows 10",
		Args:    cobra.MinimumNArgs(1),
	}
	subject := command.Flags().String("subject", "", "`SUBJECT` to publish to")
	rows := command.Flags().Int("rows", 1024, "most `ROWS` in a message")
	flags := config.AddFlags(command.Flags(), config.Reading)
	command.RunE = func(command *cobra.Command, names []string) error {
		all, err := loadAll(flags)
		switch {
		case err != nil:
			return err
		case *subject == "":
			return config.Usage("name the subject with --subject, as in volley.NAME.in")
		case *rows < 1 || *rows > wire.MaxRows:
			return config.Usage("--rows must be from 1 to %d", wire.MaxRows)
		}
		if err := streams.CheckSubject("--subject", *subject, false); err != nil {
			return config.Usage("%w", err)
		}
		return send(command.Context(), all[0], names, *subject, *rows)
	}
	return command
}

// ensureStream lets a producer or reader start before the worker, but says so,
// as the subject may be misspelt.
func (s setup) ensureStream(ctx context.Context, b *broker.Broker, subject string) (jetstream.Stream, error) {
	stream, err := streams.Find(ctx, b, subject)
	if !errors.Is(err, jetstream.ErrStreamNotFound) {
		return stream, err
	}
	pipelines, _ := streams.List(ctx, b)
	var used []string
	for _, p := range pipelines {
		used = append(used, p.Input, cmp.Or(p.Output, "(sinks only)"), p.DeadLetter)
	}
	s.log.Warn("no pipeline uses the subject yet; creating a stream for it", "subject", subject, "in_use", errtext.List(used))
	return streams.Ensure(ctx, b, subject, s.Pipeline.Replicas)
}

type sender struct {
	publisher   *publish.Publisher
	subject, id string
	limits      ipc.Limits
	fail        context.CancelCauseFunc

	inFlight       sync.WaitGroup
	rows, messages int
}

func send(ctx context.Context, s setup, names []string, subject string, rows int) error {
	sources, err := files.Find(ctx, names, format.IsTable)
	if err != nil {
		return err
	}
	b, err := s.connect()
	if err != nil {
		return err
	}
	defer b.Close()
	stream, err := s.ensureStream(ctx, b, subject)
	if err != nil {
		return err
	}
	out := &sender{subject: subject, id: nuid.Next(), limits: ipc.Limits{Rows: rows, Bytes: streams.MaxMessage(b, stream) - 256}}
	if out.publisher, err = publish.New(b.Conn(), s.log); err != nil {
		return err
	}
	defer out.publisher.Close()
	ctx, out.fail = context.WithCancelCause(ctx)
	defer out.fail(nil)
	options := s.readOptions()
	options.Rows = rows * max(1, 4096/rows)
	for _, source := range sources {
		if err = out.sendFile(ctx, source, options); err != nil {
			break
		}
	}
	stored := make(chan struct{})
	go func() { out.inFlight.Wait(); close(stored) }()
	select {
	case <-stored:
	case <-ctx.Done():
	}
	if err = errors.Join(err, context.Cause(ctx)); err != nil {
		return fmt.Errorf("%w\nUp to %d rows were sent before that", err, out.rows)
	}
	fmt.Fprintf(os.Stderr, "sent %d rows in %d messages to %s\n", out.rows, out.messages, subject)
	return nil
}

func (s *sender) sendFile(ctx context.Context, source files.Source, options format.ReadOptions) error {
	reader, err := format.Open(source, options)
	if err != nil {
		return err
	}
	defer reader.Close()
	for before := 0; ctx.Err() == nil; {
		chunk, err := reader.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		err = ipc.Split(reader.Table(chunk.Batch), s.limits, func(rows table.Range, data []byte) error {
			s.publish(ctx, rows.To-rows.From, data)
			return nil
		}, nil)
		if tooLarge, ok := errors.AsType[*ipc.RowTooLargeError](err); ok {
			tooLarge.Row += before
		}
		if before += chunk.Rows; err != nil {
			return fmt.Errorf("%s: %w; raise the server's max_payload", source.Label(), err)
		}
	}
	return nil
}

func (s *sender) publish(ctx context.Context, rows int, data []byte) {
	s.rows, s.messages = s.rows+rows, s.messages+1
	s.inFlight.Add(1)
	header := nats.Header{jetstream.MsgIDHeader: {s.id + ":" + strconv.Itoa(s.messages)}}
	s.publisher.Publish(ctx, &nats.Msg{Subject: s.subject, Header: header, Data: data}, func(err error) {
		if err != nil {
			s.fail(err)
		}
		s.inFlight.Done()
	})
}
