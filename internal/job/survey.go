package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/volley-inference/volley/arrowcodec"
	"github.com/volley-inference/volley/internal/files"
	"github.com/volley-inference/volley/internal/format/ipc"
	"github.com/volley-inference/volley/internal/plan"
	"github.com/volley-inference/volley/internal/schema"
	"github.com/volley-inference/volley/internal/source/fromfiles"
	"github.com/volley-inference/volley/internal/stage"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/wire"
)

// Survey is what a job knows of its files before it scores any.
type Survey struct {
	Plan *plan.Plan
	// First explains the plan by the first file.
	First arrowcodec.Explanation
	// Steps names those that come before the model, and Last the one after it, if there is one.
	Steps []string
	Last  string

	in Input
	// kept is the type of each kept column in the output. It is nil if the first result decides.
	kept []*table.Field
	// opened has the pipes, which are read only once.
	opened map[string]*fromfiles.File

	mu     sync.Mutex
	stages *stage.Stages
	found  plan.Survey
	types  map[string]*typing
	// bySchema spares files with like columns a second look.
	bySchema map[string]arrowcodec.Explanation
}

// Look opens each file once, and makes the plan. It finds a file that would fail all its rows, or not fit
// the others. The Survey is there even then, if the settings are sound.
func Look(ctx context.Context, in Input) (*Survey, error) {
	s := &Survey{
		in:       in.forJob(),
		opened:   map[string]*fromfiles.File{},
		types:    map[string]*typing{},
		bySchema: map[string]arrowcodec.Explanation{},
	}
	// A read of a pipe cannot be interrupted.
	looked := make(chan error, 1)
	go func() { looked <- s.look(ctx) }()
	select {
	case err := <-looked:
		return s, err
	case <-ctx.Done():
		return nil, errors.New("interrupted")
	}
}

func (s *Survey) look(ctx context.Context) error {
	sources := s.in.Sources
	if len(sources) == 0 || !s.in.Settings.NeedsFeatures(s.in.Spec) {
		if err := s.makePlan(ctx); err != nil {
			return err
		}
		s.First = s.Plan.Codec.Explain(nil)
	}
	kept := make([][]*table.Field, len(sources))
	problems := make([]error, len(sources))
	opening, failed := errgroup.WithContext(ctx)
	opening.SetLimit(fromfiles.FilesAtOnce)
	for i := range sources {
		lookAtFile := func() error {
			kept[i], problems[i] = s.lookAt(ctx, i)
			return problems[i]
		}
		// The first may have to show the features.
		if i == 0 && lookAtFile() != nil {
			return problems[0]
		}
		if i > 0 && failed.Err() == nil {
			opening.Go(lookAtFile)
		}
	}
	if opening.Wait() != nil {
		// The first in the order of the files, so that each run says the same.
		return cmp.Or(problems...)
	}
	err := s.settleTypes()
	if err == nil && len(sources) > 1 && !fromfiles.HasPipe(sources) && s.Plan.Select == "" {
		s.kept, err = unifyKept(ctx, s.in, kept)
	}
	return err
}

// makePlan goes by what has been found so far.
func (s *Survey) makePlan(ctx context.Context) (err error) {
	s.Plan, err = plan.New(s.in.Settings, s.in.Spec, s.found)
	if err != nil {
		return err
	}
	parts := s.in.Parts
	parts.Logger = nil
	s.stages, err = stage.New(ctx, s.Plan, parts)
	if err != nil {
		return err
	}
	for _, step := range s.stages.Steps {
		s.Steps = append(s.Steps, step.Name())
	}
	if s.stages.Select != nil {
		s.Last = s.stages.Select.Name()
	}
	return s.stages.Check(ctx)
}

// lookAt returns the columns of a file that are kept.
func (s *Survey) lookAt(ctx context.Context, index int) ([]*table.Field, error) {
	source := s.in.Sources[index]
	options := s.in.Read
	if source.Once && !s.in.hasSteps() {
		options.UsesAll = s.usesAll
	}
	if !source.Once {
		options.Log = nil
		options.Rows = s.firstRows()
	}
	file, err := fromfiles.Open(source, options)
	if err != nil {
		return nil, err
	}
	if !source.Once {
		defer file.Close()
	}
	explanation, err := s.explain(ctx, source, file)
	if index == 0 {
		s.First = explanation
	}
	if err != nil && file.Hint != "" {
		err = fmt.Errorf("%w\n%s", err, file.Hint)
	}
	if _, isMistake := errors.AsType[plan.Mistake](err); isMistake {
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", source.Label(), err)
	}
	if fromfiles.HasPipe(s.in.Sources) {
		// The job cannot know all its values, so each keeps its own type.
		return explanation.Kept, nil
	}
	return explanation.Kept, s.findTypes(ctx, file)
}

func (s *Survey) explain(
	ctx context.Context, source files.Source, file *fromfiles.File,
) (e arrowcodec.Explanation, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if source.Once {
		s.opened[source.Name] = file
	}
	columns := string(ipc.AppendSchema(nil, file.Columns(), nil))
	if e, isKnown := s.bySchema[columns]; isKnown {
		return e, nil
	}
	sample := file.Sample()
	if s.in.Settings.NeedsFeatures(s.in.Spec) {
		err = s.findFeatures(ctx, file.Columns(), sample)
	}
	if err == nil {
		sample, err = s.stages.Prepare(ctx, sample)
	}
	if err != nil {
		return e, err
	}
	e = s.Plan.Codec.Explain(sample)
	if e.Problem != nil {
		return e, e.Problem
	}
	s.bySchema[columns] = e
	return e, s.stages.Explain(sample)
}

// settleTypes makes the plan that is run.
func (s *Survey) settleTypes() (err error) {
	s.found.Types = map[string]schema.Type{}
	for _, name := range slices.Sorted(maps.Keys(s.types)) {
		found, err := s.types[name].settle(s.in.Spec.Takes)
		if err != nil {
			return fmt.Errorf("column %q: %w", name, err)
		}
		if found != schema.Unknown {
			s.found.Types[name] = found
		}
	}
	if len(s.found.Types) == 0 {
		return nil
	}
	s.Plan, err = plan.New(s.in.Settings, s.in.Spec, s.found)
	if err == nil {
		s.First.Text = s.Plan.Codec.Explain(s.First.Sample).Text
	}
	return err
}

// noNulls has a zero for each feature.
func (s *Survey) noNulls() map[string]int64 {
	counts := map[string]int64{}
	for _, name := range s.First.Features {
		counts[name] = 0
	}
	return counts
}

// useOf is format.ReadOptions.UseOf.
func (s *Survey) useOf(all []*table.Field) func(*table.Field) table.Use {
	withDerived := slices.Clone(all)
	for _, name := range s.Plan.Derived() {
		withDerived = append(withDerived, &table.Field{Name: name, Kind: table.Null, Traits: table.Derived})
	}
	e := s.Plan.Codec.Explain(table.New(withDerived, nil))
	keys, _ := schema.KeysOf(all)
	for _, match := range keys.Find(s.Plan.Computed.Columns()) {
		e.Problem = cmp.Or(e.Problem, match.Err)
		for at := match.At; at >= 0; at = keys[at].Parent {
			e.Uses[keys[at].Path] = table.Whole
		}
	}
	return func(f *table.Field) table.Use {
		if e.Problem != nil {
			// An error may name any column.
			return table.Whole
		}
		return e.Uses[f.Name]
	}
}

// usesAll is format.ReadOptions.UsesAll.
func (s *Survey) usesAll(all, own []*table.Field) bool {
	names := slices.DeleteFunc(table.Names(own), func(name string) bool { return name == wire.ErrorColumn })
	if s.Plan == nil {
		// A pipe is being opened to show the features.
		return len(names) == 1 || len(s.in.Spec.Inputs) == 0 && len(s.in.Settings.Columns.Keep) == 0
	}
	features := s.Plan.Codec.Explain(table.New(all, nil)).Features
	return !slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(features, name) })
}
