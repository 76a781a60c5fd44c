package job

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/volley-inference/volley/internal/jet/streams"
	"github.com/volley-inference/volley/internal/result"
	"github.com/volley-inference/volley/internal/wire"
)

// arrival is a result of this job, or a part of one, or word that there is none.
type arrival struct {
	chunk, part, parts int
	data               []byte
	version            string
	unreadable         string
}

// listen reads the job's own messages out of all on the output subjects.
func (j *job) listen(ctx context.Context) (_ <-chan arrival, stop func(), err error) {
	arrivals, stopped := make(chan arrival), make(chan struct{})
	stops := []func(){func() { close(stopped) }}
	stop = func() {
		for _, stop := range stops {
			stop()
		}
	}
	for _, subject := range []string{j.route.Output, j.route.DeadLetter} {
		stopOne, err := j.subscribe(ctx, subject, func(msg jetstream.Msg) {
			if a, ok := j.parse(msg); ok {
				select {
				case arrivals <- a:
				case <-stopped:
				}
			}
			_ = msg.Ack()
		})
		if err != nil {
			stop()
			return nil, nil, fmt.Errorf("reading %q: %w", subject, err)
		}
		stops = append(stops, stopOne)
	}
	return arrivals, stop, nil
}

func (j *job) subscribe(ctx context.Context, subject string, handle jetstream.MessageHandler) (stop func(), err error) {
	stream, err := streams.Find(ctx, j.JetStream, subject)
	if err != nil {
		return nil, err
	}
	if stream.CachedInfo().Config.Retention == jetstream.WorkQueuePolicy {
		return nil, errors.New("its stream is a work queue, so the job would take other readers' messages; give the workers another subject")
	}
	consumer, err := stream.CreateConsumer(ctx, jetstream.ConsumerConfig{
		FilterSubject: subject, DeliverPolicy: jetstream.DeliverNewPolicy, HeadersOnly: subject == j.route.DeadLetter,
		AckWait: 10 * time.Second, MaxAckPending: -1, InactiveThreshold: 10 * time.Minute,
	})
	if err != nil {
		return nil, err
	}
	pulls, err := consumer.Consume(handle, jetstream.PullMaxBytes(2*int(j.JetStream.Conn().MaxPayload())+4<<20), jetstream.PullHeartbeat(time.Second))
	if err != nil {
		return nil, err
	}
	return func() {
		pulls.Stop()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_ = stream.DeleteConsumer(ctx, consumer.CachedInfo().Name)
	}, nil
}

func (j *job) parse(msg jetstream.Msg) (a arrival, ok bool) {
	header := msg.Headers()
	number, err := strconv.Atoi(header.Get(headerChunk))
	if err != nil || header.Get(headerJob) != j.id || header.Get(wire.HeaderFailed) == wire.FailedRows {
		return a, false
	}
	a = arrival{chunk: number, data: msg.Data(), version: header.Get(wire.HeaderModelVersion), unreadable: header.Get(wire.HeaderError)}
	a.part, a.parts = wire.ParsePart(header.Get(wire.HeaderPart))
	return a, true
}

// answers gathers the parts of results. A redelivery may split one differently,
// so each way of splitting is gathered apart.
type answers struct {
	partial  map[split][]arrival
	complete map[int][]arrival
	// next is the first chunk that is still wanted.
	next int
}

type split struct {
	chunk, parts int
	version      string
}

func (all *answers) add(a arrival) {
	if a.chunk < all.next || all.complete[a.chunk] != nil {
		return
	}
	key := split{a.chunk, a.parts, a.version}
	parts := all.partial[key]
	if !slices.ContainsFunc(parts, func(other arrival) bool { return other.part == a.part }) {
		parts = append(parts, a)
	}
	if all.partial[key] = parts; len(parts) == a.parts || a.unreadable != "" {
		slices.SortFunc(parts, func(a, b arrival) int { return a.part - b.part })
		all.complete[a.chunk] = parts
		delete(all.partial, key)
	}
}

// collect writes the results in the order in which their chunks were sent.
func (j *job) collect(ctx context.Context, arrivals <-chan arrival, fed <-chan error) error {
	all := answers{partial: map[split][]arrival{}, complete: map[int][]arrival{}}
	var current *chunk
	patience := time.NewTimer(time.Hour)
	for {
		if current != nil && all.complete[current.number] != nil {
			if err := j.write(current, all.complete[current.number]); err != nil {
				return err
			}
			j.inFlight.bytes.Release(current.weight)
			delete(all.complete, current.number)
			all.next, current = current.number+1, nil
		}
		var sent <-chan *chunk
		if patience.Stop(); current == nil {
			sent = j.inFlight.chunks
		} else if j.Pipeline.Model == nil && j.Pipeline.GiveUpAfter > 0 {
			patience.Reset(j.Pipeline.GiveUpAfter)
		}
		select {
		case current = <-sent:
			if current == nil {
				return nil
			}
		case a := <-arrivals:
			all.add(a)
		case err := <-fed:
			return err
		case <-patience.C:
			return fmt.Errorf("no worker of %q has answered for %s (--give-up-after); see worker status", j.route.Name, j.Pipeline.GiveUpAfter)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (j *job) write(c *chunk, parts []arrival) error {
	whole := scored{chunk: c, version: parts[0].version}
	rows := 0
	for _, part := range parts {
		if part.unreadable != "" {
			return fmt.Errorf("the %d rows from %s on got no result: %s", c.rows, c.label, part.unreadable)
		}
		table, err := result.Parse(part.data, 0)
		if err != nil {
			return fmt.Errorf("a message on %q: %w", j.route.Output, err)
		}
		whole.parts, rows = append(whole.parts, table), rows+table.Rows()
	}
	if rows != c.rows && !whole.parts[0].IsDecoupled() {
		return fmt.Errorf("%d rows of %s got a result of %d rows; run the job again", c.rows, c.label, rows)
	}
	if err := j.output.add(whole); err != nil {
		return err
	}
	if j.Progress != nil {
		j.Progress(j.output.state.Summary.Rows, c.share)
	}
	return nil
}
