package pipeline

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/volley-inference/volley/arrowcodec"
	"github.com/volley-inference/volley/internal/jet/streams"
	"github.com/volley-inference/volley/model"
	"github.com/volley-inference/volley/sinks"
)

// Config describes a pipeline. Only JetStream and Model are required.
type Config struct {
	JetStream jetstream.JetStream
	Model     model.Model
	// Columns says which columns feed the model, and which are kept.
	Columns arrowcodec.Config

	// Name defaults to the model's. Workers of one name share the work.
	Name string
	// Input, Output and DeadLetter default to volley.NAME.in, .out and .dead. A
	// subject that no stream covers gets one, with so many Replicas: by default
	// three in a cluster.
	Input, Output, DeadLetter string
	Replicas                  int
	// Consumer, if set, is read in place of a durable consumer called Name.
	Consumer jetstream.Consumer
	// AckWait is how soon the messages of a dead worker go to another. Zero leaves
	// an existing consumer as it is, and gives a new one 15 seconds.
	AckWait time.Duration
	// Sinks store the results too. With any, there is no default Output.
	Sinks []sinks.Sink

	// MaxBatchSize is the most rows in a call: by default what the model's Spec
	// asks for, or else 256. MaxBatchBytes defaults to the Spec's, or else 16 MiB.
	MaxBatchSize, MaxBatchBytes int
	// MaxDelay is how long a row waits for its batch to fill. Zero is 1 ms.
	MaxDelay time.Duration
	// Concurrency is the number of calls in flight. Zero finds the best number.
	Concurrency int
	// Timeout bounds one call. Zero is a minute.
	Timeout time.Duration
	// Memory is what the pipeline may use, in bytes. Zero is 512 MiB.
	Memory int

	// DrainTimeout is how long Run goes on with the messages that it holds after
	// its context ends. Zero is 20 seconds.
	DrainTimeout time.Duration
	// GiveUpAfter makes Run fail when the model has not answered a call for so
	// long. Zero waits without end.
	GiveUpAfter time.Duration
	// Rescore, if set, makes Run score old messages again, and then return.
	Rescore *Start

	// Started, if set, is called once the pipeline reads its input. The function
	// that it is given may be called at any time.
	Started func(status func() Status)
	// Logger defaults to slog.Default().
	Logger *slog.Logger
}

// Start is a place in the input stream: a sequence, or else a time.
type Start struct {
	Sequence uint64
	Time     time.Time
}

const (
	minMemory      = 32 << 20
	maxConcurrency = 1024
)

func (c Config) route() streams.Route {
	return streams.Route{Name: c.Name, Input: c.Input, Output: c.Output, DeadLetter: c.DeadLetter}
}

func (c Config) withDefaults(spec model.Spec) (Config, error) {
	if err := c.checkBounds(spec); err != nil {
		return c, err
	}
	if c.Name = cmp.Or(c.Name, streams.Name(spec.Name)); c.Name == "" {
		return c, errors.New("the model's Spec has no Name; give it one, or set Config.Name")
	}
	if c.Consumer != nil && c.Input == "" {
		own := c.Consumer.CachedInfo().Config
		c.Input = cmp.Or(append(own.FilterSubjects, own.FilterSubject)...)
	}
	route := c.route().WithDefaults(len(c.Sinks) > 0)
	c.Input, c.Output, c.DeadLetter = route.Input, route.Output, route.DeadLetter

	c.Memory = cmp.Or(c.Memory, 512<<20)
	c.MaxBatchSize = cmp.Or(c.MaxBatchSize, spec.BatchSize, spec.MaxBatchSize, 256)
	c.MaxBatchBytes = cmp.Or(c.MaxBatchBytes, min(cmp.Or(spec.MaxBatchBytes, 16<<20), c.Memory/16))
	c.MaxDelay = cmp.Or(c.MaxDelay, time.Millisecond)
	c.Timeout = cmp.Or(c.Timeout, time.Minute)
	c.DrainTimeout = cmp.Or(c.DrainTimeout, 20*time.Second)
	c.Logger = cmp.Or(c.Logger, slog.Default()).With("pipeline", c.Name)
	return c, route.Check()
}

func (c Config) checkBounds(spec model.Spec) error {
	switch {
	case min(c.MaxBatchSize, c.MaxBatchBytes, c.Concurrency, c.Memory, c.Replicas) < 0,
		min(c.AckWait, c.MaxDelay, c.Timeout, c.DrainTimeout, c.GiveUpAfter) < 0:
		return errors.New("a size, count or duration in the pipeline's config is negative")
	case spec.MaxBatchSize > 0 && c.MaxBatchSize > spec.MaxBatchSize:
		return fmt.Errorf("--max-batch-size is %d, but the model takes at most %d rows in a call; lower it, or leave it out", c.MaxBatchSize, spec.MaxBatchSize)
	case spec.MaxConcurrency > 0 && c.Concurrency > spec.MaxConcurrency:
		return fmt.Errorf("--concurrency is %d, but the model is only safe with %d; lower it, or leave it out", c.Concurrency, spec.MaxConcurrency)
	case c.Concurrency > maxConcurrency:
		return fmt.Errorf("--concurrency is %d, and the limit is %d", c.Concurrency, maxConcurrency)
	case c.AckWait > 0 && c.AckWait < 500*time.Millisecond:
		return fmt.Errorf("--ack-wait is %s, too short to keep messages alive; give 500ms or more", c.AckWait)
	case c.Memory > 0 && c.Memory < minMemory:
		return fmt.Errorf("--memory is %d bytes; give %d MiB or more", c.Memory, minMemory>>20)
	case c.Consumer != nil && c.Rescore != nil:
		return errors.New("Config.Rescore makes a consumer of its own; leave Config.Consumer unset")
	}
	return nil
}
