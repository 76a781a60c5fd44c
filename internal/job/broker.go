package job

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/volley-inference/volley/internal/engine"
	"github.com/volley-inference/volley/internal/figures"
	"github.com/volley-inference/volley/internal/jet/publish"
	"github.com/volley-inference/volley/internal/jet/streams"
	"github.com/volley-inference/volley/internal/metrics"
	"github.com/volley-inference/volley/pipeline"
)

// headerRoom is kept free in each message, for the job's headers.
const headerRoom = 1024

// scoreThroughBroker sends the chunks to running workers or, if the job has a
// model, to a pipeline of its own.
func scoreThroughBroker(ctx context.Context, config Config) (scoring, error) {
	r := newRemote(config)
	way := scoring{stages: []engine.Stage{r}, metrics: metrics.NewSet(""), maxChunks: mostChunks, close: r.close}
	way.figures = r.figures
	findRoute := r.findWorkers
	if config.Pipeline.Model != nil {
		findRoute = r.createStream
		way.maxChunks = chunksInFlight(config.Pipeline)
	}
	err := findRoute(ctx)
	var maxMessage int
	if err == nil {
		maxMessage, err = r.connect(ctx)
	}
	if err != nil {
		r.close()
		return scoring{}, err
	}
	way.cut = cutIntoMessages(pieceRows(config), maxMessage-headerRoom)
	return way, nil
}

func (r *remote) findWorkers(ctx context.Context) (err error) {
	p := r.pipeline
	r.route, _, err = streams.Lookup(ctx, r.js, streams.Route{Name: p.Name, Input: p.Input, DeadLetter: p.DeadLetter})
	if err != nil {
		return err
	}
	if r.route.Output == "" {
		return fmt.Errorf("the workers of %q store their results only in sinks; "+
			"score through a pipeline that has an --output, or give --model", r.route.Name)
	}
	return streams.CheckSubject("--input", r.route.Input, false)
}

// createStream makes a stream that keeps a message only until it is read.
func (r *remote) createStream(ctx context.Context) error {
	prefix := "volley-job." + r.id
	r.route = streams.Route{Input: prefix + ".in", Output: prefix + ".out", DeadLetter: prefix + ".dead"}
	config := jetstream.StreamConfig{
		Name:      "VOLLEY_JOB_" + r.id,
		Subjects:  []string{prefix + ".*"},
		Retention: jetstream.InterestPolicy,
	}
	if _, err := r.js.CreateStream(ctx, config); err != nil {
		return fmt.Errorf("creating the job's stream: %w", err)
	}
	r.deleteStream = sync.OnceFunc(func() { _ = r.js.DeleteStream(context.WithoutCancel(ctx), config.Name) })
	return nil
}

// connect starts to listen for results, and returns the most bytes of a message to the workers.
func (r *remote) connect(ctx context.Context) (maxMessage int, err error) {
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
	return streams.MaxMessage(r.js, input), nil
}

func (r *remote) listen(ctx context.Context, subject string) error {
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

// runOwnPipeline scores the job's own stream until ctx ends.
func (r *remote) runOwnPipeline(ctx context.Context) error {
	p := r.pipeline
	p.Input = r.route.Input
	p.Output = r.route.Output
	p.DeadLetter = r.route.DeadLetter
	p.DrainTimeout = time.Nanosecond
	p.Logger = slog.New(withoutRoutine{r.log.Handler()})
	// A config may have these for its stream.
	p.OutputFormat = ""
	p.Canary = nil
	p.Started = func(status func() pipeline.Status) {
		r.status.Store(&status)
		close(r.ready)
	}
	// Without its stream, the pipeline need not wait for its last pull to run out.
	context.AfterFunc(ctx, r.deleteStream)
	return pipeline.Run(ctx, p)
}

func (r *remote) figures() *figures.Figures {
	status := r.status.Load()
	if status == nil {
		return &figures.Figures{}
	}
	return figures.Of((*status)())
}

// withoutRoutine drops what the pipeline says of its subjects, which mean
// nothing to someone who scores a file. The summary reports the failed rows.
type withoutRoutine struct{ slog.Handler }

func (h withoutRoutine) Handle(ctx context.Context, record slog.Record) error {
	routine := false
	record.Attrs(func(a slog.Attr) bool {
		routine = routine || isRoutine(a)
		return true
	})
	if routine {
		return nil
	}
	return h.Handler.Handle(ctx, record)
}

func (h withoutRoutine) WithAttrs(attrs []slog.Attr) slog.Handler {
	if slices.ContainsFunc(attrs, isRoutine) {
		return slog.DiscardHandler
	}
	return h
}

func isRoutine(a slog.Attr) bool { return a.Key == "dead_letter" || a.Key == "messages" }
