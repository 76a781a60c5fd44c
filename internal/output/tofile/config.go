package tofile

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"time"

	"github.com/volley-inference/volley/internal/format"
	"github.com/volley-inference/volley/internal/output/tosinks"
	"github.com/volley-inference/volley/internal/report/drift"
	"github.com/volley-inference/volley/internal/report/summary"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/result"
	"github.com/volley-inference/volley/internal/wire/stored"
)

type state = stored.Job[summary.Summary]

// Config describes the file.
type Config struct {
	// Output is a path or an s3:// address. Empty writes to Stdout, if there is one.
	Output string
	Stdout io.Writer
	Write  format.WriteOptions
	// Sinks, if set, get the rows too. SinksName tells their job from others in the working directory.
	Sinks     Sinks
	SinksName string
	// Gates keep a job that fails one from the Sinks, and from replacing the Output.
	Gates summary.Gates
	// Collect, if set, is given the features and scores of all rows, in their order.
	Collect func(drift.Sample)
	// Watch, if set, is given the rows as they are written.
	Watch func(Rows) error
	// Progress is told of the rows written, and of their share of the input.
	Progress func(rows int64, share float64)
	// Version is the program's. It goes into the file's metadata, with those of the model.
	Version, Model, ModelVersion string
	Log                          *slog.Logger

	// Inputs and Settings are those of the state.
	Inputs, Settings string
	// Kept has the type of each kept column. It is nil if the first result decides.
	Kept []*table.Field
	// With many inputs, or with lookups or expressions, later results may need other types than the first.
	HasManyInputs, HasSteps bool
	// IsMetered says that no call should be made twice for the sake of a kill.
	IsMetered bool
	// MaxBytes bounds the rows that are being encoded.
	MaxBytes int
}

func (c Config) newState() state {
	return state{
		Format:         stored.JobFormat,
		Inputs:         c.Inputs,
		Settings:       c.Settings,
		Bins:           c.Gates.Baseline.Layout(),
		KeepsBlankRows: true,
		Began:          time.Now(),
	}
}

// partial is how the rows are written as they are scored. Sinks need them back in their own types.
func (c Config) partial() format.WriteOptions {
	if c.Sinks != nil {
		return format.WriteOptions{Kind: format.Kind{Format: format.ArrowStream}}
	}
	return c.Write
}

// These say that what an earlier run wrote cannot be continued.
var (
	ErrOutdated     = errors.New("the model has changed since the job was interrupted")
	ErrOtherColumns = errors.New("the columns have other types than when the job was interrupted")
)

// Sinks take the rows of a job once all are scored.
type Sinks interface {
	// Stage counts the rows that they refuse as failed. None of the others shows before the commit.
	Stage(ctx context.Context, job tosinks.Job, sum *summary.Summary) (commit func() error, err error)
}

// Rows are some rows of a job's result.
type Rows struct {
	*result.Table
	// Locate names one of them for people.
	Locate func(row int) string
}
