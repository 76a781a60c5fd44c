package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/spf13/cobra"

	"github.com/volley-inference/volley/internal/config"
	"github.com/volley-inference/volley/internal/format/message"
	"github.com/volley-inference/volley/internal/jet/broker"
	"github.com/volley-inference/volley/internal/jet/letters"
	"github.com/volley-inference/volley/internal/jet/publish"
	"github.com/volley-inference/volley/internal/jet/streams"
	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/service"
	"github.com/volley-inference/volley/internal/wire"
)

func deadLettersCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "dead-letters",
		Short: "List the rows that failed, or send them again",
		Example: `  worker dead-letters list --name penguins
  worker dead-letters replay --name penguins --error island --delete`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return config.Usage("choose list or replay") },
	}
	command.AddCommand(listLettersCommand(), replayLettersCommand())
	return command
}

// mailbox is the dead letters that a command's flags choose.
type mailbox struct {
	service.Setup
	broker *broker.Broker
	stream jetstream.Stream
	each   func(visit func(*letters.Letter) error) error
}

// withMailbox gives a command the flags that choose letters, and its work.
func withMailbox(command *cobra.Command, work func(context.Context, mailbox) error) *cobra.Command {
	set := command.Flags()
	from := set.String("from", "", "skip the letters before this `START`, a sequence or a time")
	reason := set.String("error", "", "only letters whose reason holds this `TEXT`")
	sources := set.StringSlice("source", nil, "only letters of these input messages, each as `STREAM:SEQUENCE`")
	flags := config.AddFlags(set, config.Naming)
	command.Args = cobra.NoArgs
	command.RunE = func(command *cobra.Command, _ []string) (err error) {
		ctx, m := command.Context(), mailbox{}
		m.Setup, err = loadOne(flags)
		if err != nil {
			return err
		}
		start, err := parseStart("--from", cmp.Or(*from, "0"))
		if err != nil {
			return err
		}
		m.broker, err = m.Connect()
		if err != nil {
			return err
		}
		defer m.broker.Close()
		route := streams.Route{Name: m.Pipeline.Name, Input: m.Pipeline.Input, DeadLetter: m.Pipeline.DeadLetter}
		if route.DeadLetter == "" {
			route, _, err = streams.Lookup(ctx, m.broker, route)
		}
		if err == nil {
			m.stream, err = streams.Find(ctx, m.broker, route.DeadLetter)
		}
		if err != nil {
			return err
		}
		m.each = func(visit func(*letters.Letter) error) error {
			from := streams.From{Sequence: start.Sequence, Time: start.Time}
			return letters.Read(ctx, m.broker, m.stream, route.DeadLetter, from, func(l *letters.Letter) error {
				isFromSource := len(*sources) == 0 || slices.Contains(*sources, l.Source())
				if !isFromSource || !strings.Contains(l.Reason(), *reason) {
					return nil
				}
				return visit(l)
			})
		}
		return work(ctx, m)
	}
	return command
}

// listing is one letter, as list shows it.
type listing struct {
	Sequence uint64    `json:"sequence"`
	Time     time.Time `json:"time"`
	Source   string    `json:"source"`
	Subject  string    `json:"subject"`
	Error    string    `json:"error"`
	Bytes    int       `json:"bytes"`
	// Rows is nil if the message is unreadable.
	Rows   *int              `json:"rows"`
	Sample []json.RawMessage `json:"sample"`

	isLoss bool
}

const maxShownRow = 300

func describeLetter(l *letters.Letter, sampleRows int) listing {
	d := listing{
		Sequence: l.Sequences[0],
		Time:     l.Time.UTC(),
		Source:   l.Source(),
		Subject:  l.Header.Get(wire.HeaderSubject),
		Error:    l.Reason(),
		Sample:   []json.RawMessage{},
		isLoss:   l.IsLoss(),
	}
	parser := message.NewParser(wire.MaxDecodedBytes)
	rows := 0
	for _, payload := range l.Payloads {
		d.Bytes += len(payload)
		shown, count, err := parser.Show(payload, sampleRows-len(d.Sample))
		if err != nil {
			continue
		}
		rows += count
		d.Rows = &rows
		for _, row := range shown {
			d.Sample = append(d.Sample, row)
		}
	}
	return d
}

func (d listing) print() {
	size := fmt.Sprintf("%d unreadable bytes", d.Bytes)
	if d.isLoss {
		size = "lost input"
	} else if d.Rows != nil {
		size = fmt.Sprintf("%d rows", *d.Rows)
	}
	fmt.Println(errtext.Printable(fmt.Sprintf("%d  %s  %s from %s", d.Sequence, d.Time.Format(time.RFC3339), size,
		d.Source)))
	fmt.Println("  " + errtext.Printable(d.Error))
	for _, row := range d.Sample {
		if len(row) > maxShownRow {
			row = append(row[:maxShownRow], "..."...)
		}
		fmt.Println("    " + strings.ToValidUTF8(string(row), ""))
	}
}

func listLettersCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "list",
		Short:   "Show the reason, the origin and the first rows of each dead letter",
		Example: "  worker dead-letters list --name penguins --from 2026-01-31",
	}
	rows := command.Flags().Uint16("rows", 3, "`ROWS` to show of each letter")
	asJSON := command.Flags().Bool("json", false, "print each letter as a line of JSON")
	return withMailbox(command, func(_ context.Context, m mailbox) error {
		count := 0
		err := m.each(func(l *letters.Letter) error {
			count++
			if *asJSON {
				return json.NewEncoder(os.Stdout).Encode(describeLetter(l, int(*rows)))
			}
			describeLetter(l, int(*rows)).print()
			return nil
		})
		if err == nil {
			fmt.Fprintf(os.Stderr, "%d dead letters\n", count)
		}
		return err
	})
}

func replayLettersCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "replay",
		Short: "Send dead letters again as input",
		Long: `Send dead letters again, to the subjects that they came from. A row keeps its
first place in the order, and becomes a new dead letter if it fails again.`,
		Example: "  worker dead-letters replay --name penguins --error island --delete",
	}
	to := command.Flags().String("to", "", "send them to this `SUBJECT` instead")
	remove := command.Flags().Bool("delete", false, "delete each letter once it is stored as input")
	return withMailbox(command, func(ctx context.Context, m mailbox) error {
		publisher, err := publish.New(m.broker.Conn(), m.Log)
		if err != nil {
			return err
		}
		defer publisher.Close()
		var faults []error
		count := 0
		err = m.each(func(l *letters.Letter) error {
			if l.IsLoss() {
				fmt.Fprintf(os.Stderr, "dead letter %d has no rows to send: %s\n",
					l.Sequences[0], errtext.Printable(l.Reason()))
				return nil
			}
			if err := l.Replay(ctx, m.broker, publisher, cmp.Or(*to, l.Header.Get(wire.HeaderSubject))); err != nil {
				faults = append(faults, fmt.Errorf("dead letter %d was not replayed: %w", l.Sequences[0], err))
				return ctx.Err()
			}
			count++
			if *remove {
				return m.delete(ctx, l)
			}
			return nil
		})
		fmt.Fprintf(os.Stderr, "replayed %d dead letters\n", count)
		if count > 0 && !*remove {
			fmt.Fprintln(os.Stderr,
				"They stay in the stream, so the same command would send them again; --delete removes them.")
		}
		return errors.Join(append(faults, err)...)
	})
}

func (m mailbox) delete(ctx context.Context, l *letters.Letter) error {
	for _, sequence := range l.Sequences {
		if err := m.stream.DeleteMsg(ctx, sequence); err != nil {
			return fmt.Errorf("dead letter %d was replayed, but not deleted: %w", sequence, err)
		}
	}
	return nil
}
