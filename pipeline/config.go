package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/volley-inference/volley/arrowcodec"
	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/format/message"
	"github.com/volley-inference/volley/internal/jet"
	"github.com/volley-inference/volley/internal/jet/streams"
	"github.com/volley-inference/volley/internal/plan"
	"github.com/volley-inference/volley/internal/report/drift"
	"github.com/volley-inference/volley/internal/source/fromstream"
	"github.com/volley-inference/volley/internal/stage"
	"github.com/volley-inference/volley/internal/stage/trial"
	"github.com/volley-inference/volley/internal/stage/window"
	"github.com/volley-inference/volley/model"
	"github.com/volley-inference/volley/sinks"
)

// Config describes a pipeline. Only JetStream and Model are required.
type Config struct {
	JetStream jetstream.JetStream
	Model     model.Model
	// Columns says which columns feed the model, and which are kept.
	Columns arrowcodec.Config

	// Lookups add stored columns to each row before it is bound. Each is an address such as
	// kv:BUCKET?key=COL or postgres://HOST/DATABASE?table=NAME&key=COL.
	Lookups []string

	// Derive adds columns before the model, each as NAME=EXPRESSION in SQL. Rows for which Where is not true
	// are skipped. Select is the result's columns, as EXPRESSION AS NAME, ..., in place of Columns.Keep.
	Derive        []string
	Where, Select string
	// Windows are for the aggregates in those, each as NAME=PARTITION BY ... Late is how far a row's time may
	// be behind the newest. Zero is an hour.
	Windows []string
	Late    time.Duration
	// Routes also publish single rows, each as SUBJECT when CONDITION.
	Routes []string
	// Serve, if set, is a subject on which requests are answered within Deadline, for which zero is a second.
	Serve    string
	Deadline time.Duration

	// Shadow, if set, scores the same rows into shadow_ columns. Those are null if it takes longer
	// than ShadowWait, for which zero is a second.
	Shadow     model.Model
	ShadowWait time.Duration
	// Canary, if set, scores CanaryShare of the messages, from 0 to 1. Model scores those that it fails
	// on, or takes longer for than CanaryWait, for which zero is 10 seconds.
	Canary      model.Model
	CanaryShare float64
	CanaryWait  time.Duration

	// OpenShadow and OpenCanary stand in for those, if a model's server may be away. They are
	// called again after any failure, and give the same model each time.
	OpenShadow, OpenCanary func(context.Context) (model.Model, error)

	// Baseline is how the worker gives its --baseline, beside which a PSI above MaxDrift is a Warning.
	Baseline drift.Profile
	MaxDrift float64

	// Name defaults to the model's. Workers of one name share the work.
	Name string
	// Input, Output and DeadLetter default to volley.NAME.in, .out and .dead. A
	// subject that no stream covers gets one, with so many Replicas: by default
	// three in a cluster.
	Input, Output, DeadLetter string
	Replicas                  int
	// OutputFormat is "arrow" or "json". By default a result and a dead letter have that of their input.
	OutputFormat string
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
	// RequestsPerMinute and TokensPerMinute bound the calls to Model. Zero is no bound.
	RequestsPerMinute, TokensPerMinute int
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
	// UntilIdle makes Run return once the consumer has nothing left: every message
	// has been stored and acked, by this worker or another.
	UntilIdle bool
	// Rescore, if set, makes Run score old messages again, and then return.
	Rescore *Start

	// Started, if set, is called when all is set up, and the pipeline reads its input
	// when it returns. The function that it is given may be called at any time.
	Started func(status func() Status)
	// Logger defaults to slog.Default().
	Logger *slog.Logger
}

// Start is a place in the input stream: a sequence, or else a time.
type Start struct {
	Sequence uint64
	Time     time.Time
}

const minAckWait = 500 * time.Millisecond

func (c Config) check() error {
	switch {
	case c.Model == nil:
		return errors.New("Config.Model is not set")
	case c.Replicas < 0, c.AckWait < 0, c.DrainTimeout < 0, c.Deadline < 0:
		return errors.New("a size, count or duration in the pipeline's config is negative")
	case c.AckWait > 0 && c.AckWait < minAckWait:
		return fmt.Errorf("%s is %s, too short to keep messages alive; give %s or more",
			setting.AckWait, c.AckWait, minAckWait)
	case (c.Canary != nil || c.OpenCanary != nil) && !(c.CanaryShare > 0 && c.CanaryShare <= 1):
		return fmt.Errorf("%s needs a %s above 0 and up to 1", setting.Canary, setting.CanaryShare)
	case !slices.Contains([]message.Format{"", message.Arrow, message.JSON}, message.Format(c.OutputFormat)):
		return fmt.Errorf("%s is %q; give arrow or json", setting.OutputFormat, c.OutputFormat)
	case c.Consumer != nil && c.Rescore != nil:
		return errors.New("Config.Rescore makes a consumer of its own; leave Config.Consumer unset")
	}
	return nil
}

// withDefaults leaves the settings of scoring to the plan.
func (c Config) withDefaults() (Config, error) {
	if err := c.check(); err != nil {
		return c, err
	}
	c.Name = cmp.Or(c.Name, streams.Name(c.Model.Spec().Name))
	if c.Name == "" {
		return c, errors.New("the model's Spec has no Name; give it one, or set Config.Name")
	}
	if c.Consumer != nil && c.Input == "" {
		own := c.Consumer.CachedInfo().Config
		c.Input = cmp.Or(append(own.FilterSubjects, own.FilterSubject)...)
	}
	route := c.route().WithDefaults(len(c.Sinks) > 0)
	c.Input = route.Input
	c.Output = route.Output
	c.DeadLetter = route.DeadLetter
	c.OpenShadow = opener(c.Shadow, c.OpenShadow)
	c.OpenCanary = opener(c.Canary, c.OpenCanary)
	c.DrainTimeout = cmp.Or(c.DrainTimeout, 20*time.Second)
	c.Deadline = cmp.Or(c.Deadline, time.Second)
	if c.Rescore != nil {
		// Old rows raise no alerts, and requests are for the live workers.
		c.Routes = nil
		c.Serve = ""
	}
	c.Logger = cmp.Or(c.Logger, slog.Default()).With("pipeline", c.Name)
	return c, route.Check()
}

func (c Config) route() streams.Route {
	return streams.Route{Name: c.Name, Input: c.Input, Output: c.Output, DeadLetter: c.DeadLetter}
}

func (c Config) forJet() jet.Config {
	return jet.Config{JetStream: c.JetStream, Route: c.route(), Replicas: c.Replicas, Logger: c.Logger}
}

func (c Config) forSource() fromstream.Config {
	return fromstream.Config{
		Config:   c.forJet(),
		Consumer: c.Consumer,
		AckWait:  c.AckWait,
		Rescore:  (*fromstream.Start)(c.Rescore),
	}
}

func opener(m model.Model, open trial.Open) trial.Open {
	if m == nil {
		return open
	}
	return func(context.Context) (model.Model, error) { return m, nil }
}

// Settings are those that decide what becomes of a row. The worker's other commands run them too.
func (c Config) Settings() plan.Settings {
	return plan.Settings{
		Name:    c.Name,
		Columns: c.Columns,
		Lookups: c.Lookups,
		Expressions: plan.Expressions{
			Windows: c.Windows,
			Derive:  c.Derive,
			Where:   c.Where,
			Select:  c.Select,
			Routes:  c.Routes,
			Late:    c.Late,
		},
		ShadowWait:        cmp.Or(c.ShadowWait, time.Second),
		CanaryWait:        cmp.Or(c.CanaryWait, 10*time.Second),
		CanaryShare:       c.CanaryShare,
		MaxBatchSize:      c.MaxBatchSize,
		MaxBatchBytes:     c.MaxBatchBytes,
		MaxDelay:          c.MaxDelay,
		Timeout:           c.Timeout,
		GiveUpAfter:       c.GiveUpAfter,
		Concurrency:       c.Concurrency,
		RequestsPerMinute: c.RequestsPerMinute,
		TokensPerMinute:   c.TokensPerMinute,
		Memory:            c.Memory,
	}
}

// newPlan takes a Config that has its defaults.
func (c Config) newPlan() (*plan.Plan, error) {
	p, err := plan.New(c.Settings(), c.Model.Spec(), plan.Survey{})
	if err != nil {
		return nil, err
	}
	for _, pattern := range p.Computed.RoutePatterns() {
		if err := c.route().CheckBeside(setting.Route, pattern); err != nil {
			return nil, err
		}
		if c.Serve != "" && streams.Overlap(pattern, c.Serve) {
			return nil, fmt.Errorf("%s %q overlaps %s %q; choose another subject",
				setting.Route, pattern, setting.Serve, c.Serve)
		}
	}
	if c.Serve != "" {
		return p, c.route().CheckBeside(setting.Serve, c.Serve)
	}
	return p, nil
}

func (c Config) parts() stage.Parts {
	return stage.Parts{
		Model:       c.Model,
		Shadow:      c.OpenShadow,
		Canary:      c.OpenCanary,
		JetStream:   c.JetStream,
		Earlier:     c.forWindows(),
		HasRequests: c.Serve != "",
	}
}

// forWindows has what the consumer reads.
func (c Config) forWindows() window.Stream {
	input := window.Stream{JetStream: c.JetStream, HasRequests: c.Serve != "", Logger: c.Logger}
	input.Subjects = []string{c.Input}
	input.Find = func(ctx context.Context) (jetstream.Stream, error) { return streams.Find(ctx, c.JetStream, c.Input) }
	if c.Consumer == nil {
		return input
	}
	info := c.Consumer.CachedInfo()
	input.Find = func(ctx context.Context) (jetstream.Stream, error) { return c.JetStream.Stream(ctx, info.Stream) }
	input.Subjects = info.Config.FilterSubjects
	if len(input.Subjects) == 0 {
		input.Subjects = []string{cmp.Or(info.Config.FilterSubject, ">")}
	}
	return input
}
