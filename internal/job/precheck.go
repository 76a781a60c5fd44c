package job

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/volley-inference/volley/arrowcodec"
	"github.com/volley-inference/volley/internal/errtext"
	"github.com/volley-inference/volley/internal/files"
	"github.com/volley-inference/volley/internal/format"
	"github.com/volley-inference/volley/internal/format/ipc"
	"github.com/volley-inference/volley/internal/result"
	"github.com/volley-inference/volley/internal/setting"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/tablecodec"
	"github.com/volley-inference/volley/internal/wire"
	"github.com/volley-inference/volley/model"
	"github.com/volley-inference/volley/pipeline"
)

// filesAtOnce are opened, as most of that is waiting.
const filesAtOnce = 8

// survey is what a job knows of its files before it scores any.
type survey struct {
	// codec is nil if running workers do the scoring.
	codec *arrowcodec.Codec
	// isServed says that the model is not in process, and so gets no frame of pandas'.
	isServed bool
	// shadow is nil if there is none.
	shadow *arrowcodec.Codec
	// features are the columns that feed the model, each with its categories.
	features featureColumns
	// kept is the type of each kept column in the output. It is nil if the first result decides.
	kept []*table.Field

	mu sync.Mutex
	// keptBySchema spares files with like columns a second look.
	keptBySchema map[string][]*table.Field
}

// precheck finds a file that would fail all its rows, or not fit the others.
func precheck(ctx context.Context, config Config) (s *survey, err error) {
	for _, source := range config.Sources {
		if files.Same(source.Name, config.Output) {
			return nil, fmt.Errorf("--output %s is also an input; write the scores to another place", source.Label())
		}
	}
	s = &survey{features: featureColumns{}, keptBySchema: map[string][]*table.Field{}}
	if config.Pipeline.Model == nil {
		return s, nil
	}
	s.isServed = !config.Pipeline.Model.Spec().Computes
	s.codec, err = arrowcodec.New(config.Pipeline.Model.Spec(), config.Pipeline.Columns, slog.New(slog.DiscardHandler))
	if err != nil {
		return nil, err
	}
	s.shadow, err = CodecBeside(ctx, config.Pipeline.Shadow, config.Pipeline.Columns)
	if err == nil && hasPipe(config.Sources) {
		err = LookUp(ctx, config.Pipeline, nil)
	}
	if err != nil {
		return nil, err
	}
	config.Read.Log = nil
	kept := make([][]*table.Field, len(config.Sources))
	problems := make([]error, len(config.Sources))
	opening, failed := errgroup.WithContext(ctx)
	opening.SetLimit(filesAtOnce)
	for i, source := range config.Sources {
		if !source.Once && failed.Err() == nil {
			opening.Go(func() error {
				kept[i], problems[i] = s.look(ctx, source, config)
				return problems[i]
			})
		}
	}
	if opening.Wait() != nil {
		// The first in the order of the files, so that each run says the same.
		return nil, problems[slices.IndexFunc(problems, func(err error) bool { return err != nil })]
	}
	if len(config.Sources) > 1 && !hasPipe(config.Sources) && ctx.Err() == nil {
		s.kept, err = unifyKept(ctx, config, kept)
	}
	return s, cmp.Or(ctx.Err(), err)
}

// isTextFound holds if the files have shown which column a text model takes. The first rows of a chunk might not.
func (s *survey) isTextFound(p pipeline.Config) bool {
	if p.Model == nil || len(p.Columns.Features) > 0 || len(s.features) != 1 {
		return false
	}
	takesAnyText := func(in model.TensorSpec) bool { return in.AnyText && p.Columns.Inputs[in.Name].Columns == nil }
	return slices.ContainsFunc(p.Model.Spec().Inputs, takesAnyText)
}

func hasPipe(sources []files.Source) bool {
	return slices.ContainsFunc(sources, func(s files.Source) bool { return s.Once })
}

// look returns the columns of a file that are kept.
func (s *survey) look(ctx context.Context, source files.Source, config Config) ([]*table.Field, error) {
	options := config.Read
	options.Rows = sampleRows
	reader, err := format.Open(source, options)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	schema := string(ipc.AppendSchema(nil, reader.Fields, nil))

	s.mu.Lock()
	defer s.mu.Unlock()
	if kept, isKnown := s.keptBySchema[schema]; isKnown {
		return kept, nil
	}
	sample := sampleOf(reader)
	err = LookUp(ctx, config.Pipeline, sample)
	var explanation arrowcodec.Explanation
	if err == nil {
		explanation, err = tablecodec.Explain(s.codec, sample)
	}
	if err == nil {
		err = cmp.Or(CheckStored(s.codec, sample), s.checkShadow(sample), s.checkAlike(config, explanation.Features))
	}
	if err != nil {
		return nil, WithHint(fmt.Errorf("%s: %w", source.Label(), err), reader.Hint)
	}
	maps.Copy(s.features, explanation.Features)
	s.keptBySchema[schema], err = s.keptOf(&table.Table{Schema: sample.Schema})
	return s.keptBySchema[schema], err
}

// checkAlike is for a data frame of whatever columns there are, which all files have to agree on.
func (s *survey) checkAlike(config Config, features featureColumns) error {
	spec := config.Pipeline.Model.Spec()
	takesAll := len(spec.Inputs) == 0 && len(config.Pipeline.Columns.Features) == 0
	if !takesAll || spec.DataFrame == nil || !spec.DataFrame.Typed || len(s.features) == 0 {
		return nil
	}
	folded := func(columns featureColumns) (names []string) {
		for name := range columns {
			names = append(names, table.FoldName(name))
		}
		return slices.Compact(slices.Sorted(slices.Values(names)))
	}
	own, other := folded(features), folded(s.features)
	if slices.Equal(own, other) {
		return nil
	}
	return fmt.Errorf("it has the features %s, and another file has %s; name them with %s",
		errtext.List(own), errtext.List(other), setting.Features)
}

// checkShadow finds a file on which the shadow would fail every row.
func (s *survey) checkShadow(sample *table.Table) error {
	if s.shadow == nil {
		return nil
	}
	if _, err := tablecodec.Explain(s.shadow, sample); err != nil {
		return fmt.Errorf("the shadow: %w", err)
	}
	return nil
}

// keptOf takes a table with no rows.
func (s *survey) keptOf(t *table.Table) ([]*table.Field, error) {
	message, err := tablecodec.Bind(s.codec, t)
	if err != nil {
		return nil, err
	}
	defer message.Release()
	var r result.Table
	if err := tablecodec.FillResult(message, &r, nil); err != nil {
		return nil, err
	}
	return r.Schema.Fields[:r.Kept], nil
}

// useOf is format.ReadOptions.UseOf.
func (s *survey) useOf(all []*table.Field) func(*table.Field) table.Use {
	empty := table.New(all, nil)
	explanation, err := s.codec.Explain(ipc.AppendStream(nil, empty))
	kept, keptErr := s.keptOf(empty)
	uses := map[string]table.Use{wire.ErrorColumn: table.Whole}
	for name, categories := range explanation.Features {
		uses[name] = table.Whole
		if categories != nil {
			uses[name] = table.OnlyCategories
		}
	}
	for _, f := range kept {
		uses[f.Name] = table.Whole
	}
	return func(f *table.Field) table.Use {
		// The model may use a field of a struct, and an error may name any column.
		if f.Kind == table.Struct || err != nil || keptErr != nil {
			return table.Whole
		}
		return uses[f.Name]
	}
}

// usesAll is format.ReadOptions.UsesAll.
func (s *survey) usesAll(all, own []*table.Field) bool {
	if s.codec == nil {
		return false
	}
	explanation, _ := s.codec.Explain(ipc.AppendStream(nil, table.New(all, nil)))
	return !slices.ContainsFunc(own, func(f *table.Field) bool {
		_, isUsed := explanation.Features[f.Name]
		return !isUsed && f.Name != wire.ErrorColumn
	})
}
