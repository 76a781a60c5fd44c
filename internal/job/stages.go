package job

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"

	"github.com/volley-inference/volley/arrowcodec"
	"github.com/volley-inference/volley/internal/engine"
	"github.com/volley-inference/volley/internal/errtext"
	"github.com/volley-inference/volley/internal/jet/streams"
	"github.com/volley-inference/volley/internal/metrics"
	"github.com/volley-inference/volley/internal/scorer"
	"github.com/volley-inference/volley/internal/stages"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/tablecodec"
	"github.com/volley-inference/volley/internal/trial"
	"github.com/volley-inference/volley/model"
	"github.com/volley-inference/volley/pipeline"
)

func stagesFor(p pipeline.Config, log *slog.Logger, set *metrics.Set) stages.Config {
	main := scorer.Config{
		Name:              nameOf(p),
		Model:             p.Model,
		Columns:           p.Columns,
		MaxBatchSize:      p.MaxBatchSize,
		MaxBatchBytes:     p.MaxBatchBytes,
		MaxDelay:          p.MaxDelay,
		Concurrency:       p.Concurrency,
		Timeout:           p.Timeout,
		Memory:            p.Memory,
		GiveUpAfter:       p.GiveUpAfter,
		RequestsPerMinute: p.RequestsPerMinute,
		TokensPerMinute:   p.TokensPerMinute,
		Logger:            log,
		Metrics:           set,
	}
	models := trial.Config{Main: main, Shadow: stages.Second(p.Shadow, stages.ForEver)}
	return stages.Config{Models: models, Lookups: p.Lookups, JetStream: p.JetStream}
}

func nameOf(p pipeline.Config) string { return cmp.Or(p.Name, streams.Name(p.Model.Spec().Name)) }

// LookUp adds the columns of a pipeline's lookups to a sample. With no sample, it only tries the stores.
func LookUp(ctx context.Context, p pipeline.Config, sample *table.Table) error {
	if len(p.Lookups) == 0 {
		return nil
	}
	p.Shadow = nil
	s, err := stages.New(ctx, stagesFor(p, slog.New(slog.DiscardHandler), metrics.Discard()))
	if err == nil {
		err = s.CheckStores(ctx)
	}
	if err != nil || sample == nil {
		return err
	}
	return s.Join(ctx, sample)
}

// CheckStored finds a feature that a bucket has for none of a sample's rows, which would be scored as null.
func CheckStored(codec *arrowcodec.Codec, sample *table.Table) error {
	if sample == nil || table.KeysTraits(sample.Schema.Fields) != table.KeysMayLack {
		return nil
	}
	isFound := func(b table.Batch) bool { return b.Columns[len(b.Columns)-1].Nulls > 0 }
	absent := tablecodec.AbsentFrom(codec, []*table.Table{sample})
	if len(absent) == 0 || !slices.ContainsFunc(sample.Batches, isFound) {
		return nil
	}
	return fmt.Errorf("neither the file nor the stored values of its first rows have %s; "+
		"store that too, or give the lookup &missing=null to score it as null", errtext.List(absent))
}

// CodecBeside is that of a shadow or canary, given the main model's settings. It is nil for nil.
func CodecBeside(ctx context.Context, second model.Model, main arrowcodec.Config) (*arrowcodec.Codec, error) {
	if second == nil {
		return nil, nil
	}
	m, err := stages.Second(second, 0).Open(ctx)
	if err != nil {
		return nil, err
	}
	return arrowcodec.New(m.Spec(), trial.ColumnsFor(m.Spec(), main), slog.New(slog.DiscardHandler))
}

func scoreHere(ctx context.Context, config Config, known *survey, sample func(context.Context)) (scoring, error) {
	p := config.Pipeline
	set := metrics.NewSet(nameOf(p))
	settings := stagesFor(p, config.Log, set)
	settings.Models.Main.Sample = sample
	s, err := stages.New(ctx, settings)
	if err != nil {
		return scoring{}, err
	}
	way := scoring{stages: s.All(), metrics: set, maxChunks: chunksInFlight(p), figures: s.Figures, close: func() {}}
	way.cut = cutBySize(pieceRows(config), max(minChunkBytes, p.Memory/128))
	if len(s.Lookups) > 0 {
		way.stages[len(s.Lookups)] = recounting{s.Models, known.features}
	}
	return way, nil
}

// recounting counts the nulls again, now that the lookups have added features.
type recounting struct {
	engine.Stage
	features featureColumns
}

func (r recounting) Submit(ctx context.Context, w *engine.Work, done func(*engine.Work)) {
	chunkOf(w).nulls = r.features.countNulls(&w.Table)
	r.Stage.Submit(ctx, w, done)
}
