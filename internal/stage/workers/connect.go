package workers

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"

	"github.com/volley-inference/volley/internal/jet/publish"
	"github.com/volley-inference/volley/internal/jet/streams"
)

// headerRoom is kept free in each message, for the job's headers.
const headerRoom = 1024

// Connect finds the workers of a route, of which the name is enough. It gives up on them when they
// have not answered for as long as patience, unless that is zero. The caller closes the Stage.
func Connect(
	ctx context.Context, js jetstream.JetStream, route streams.Route, patience time.Duration, log *slog.Logger,
) (_ *Stage, err error) {
	r := &Stage{js: js, patience: patience, log: log, id: nuid.Next()}
	r.failed = make(chan error, 1)
	r.sent = map[string]*sentWork{}
	r.route, _, err = streams.Lookup(ctx, js, route)
	if err != nil {
		return nil, err
	}
	if r.route.Output == "" {
		return nil, fmt.Errorf("the workers of %q store their results only in sinks; "+
			"score through a pipeline that has an --output, or give --model", r.route.Name)
	}
	if err := streams.CheckSubject("--input", r.route.Input, false); err != nil {
		return nil, err
	}
	r.MaxMessage, err = r.connect(ctx)
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// connect starts to listen for results, and returns the most bytes of a message to the workers.
func (r *Stage) connect(ctx context.Context) (maxMessage int, err error) {
	for _, subject := range []string{r.route.Output, r.route.DeadLetter} {
		if err := r.listen(ctx, subject); err != nil {
			return 0, fmt.Errorf("reading %q: %w", subject, err)
		}
	}
	input, err := streams.Find(ctx, r.js, r.route.Input)
	if err != nil {
		return 0, err
	}
	r.publisher, err = publish.New(r.js.Conn(), r.log)
	if err != nil {
		return 0, err
	}
	r.closers = append(r.closers, r.publisher.Close)
	return streams.MaxMessage(r.js, input) - headerRoom, nil
}

func (r *Stage) listen(ctx context.Context, subject string) error {
	stream, err := streams.Find(ctx, r.js, subject)
	if err != nil {
		return err
	}
	if stream.CachedInfo().Config.Retention == jetstream.WorkQueuePolicy {
		return errors.New("its stream is a work queue, so the job would take other readers' messages; " +
			"give the workers another subject")
	}
	consumer, err := stream.CreateConsumer(ctx, jetstream.ConsumerConfig{
		FilterSubject:     subject,
		DeliverPolicy:     jetstream.DeliverNewPolicy,
		HeadersOnly:       subject == r.route.DeadLetter,
		AckWait:           10 * time.Second,
		MaxAckPending:     -1,
		InactiveThreshold: 10 * time.Minute,
	})
	if err != nil {
		return err
	}
	handle := func(msg jetstream.Msg) {
		r.receive(msg)
		_ = msg.Ack()
	}
	pulls, err := consumer.Consume(handle, streams.PullBound(r.js), jetstream.PullHeartbeat(time.Second))
	if err != nil {
		return err
	}
	r.closers = append(r.closers, func() {
		pulls.Stop()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_ = stream.DeleteConsumer(ctx, consumer.CachedInfo().Name)
	})
	return nil
}
