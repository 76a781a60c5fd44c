package job

import (
	"context"
	"fmt"
	"slices"

	"github.com/volley-inference/volley/arrowcodec"
	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/plan"
	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/schema"
	"github.com/volley-inference/volley/internal/schema/cells"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/wire"
	"github.com/volley-inference/volley/model"
)

// findFeatures is for a model that leaves them to the input. The first file says which they are.
func (s *Survey) findFeatures(ctx context.Context, columns []*table.Field, sample *table.Table) (err error) {
	var own []string
	if len(s.in.Spec.Inputs) == 0 {
		own, err = s.unkept(sample)
	} else if s.Plan == nil {
		own, err = onlyText(columns, sample)
	}
	switch {
	case err != nil:
		return err
	case s.Plan == nil:
		s.found.Features = own
		return s.makePlan(ctx)
	case own != nil && len(own) != len(s.found.Features):
		return fmt.Errorf("it has the features %s, and another file has %s; name them with %s",
			errtext.List(own), errtext.List(s.found.Features), setting.Features)
	}
	return nil
}

// unkept names the columns that a model would get which takes each row's own.
func (s *Survey) unkept(sample *table.Table) ([]string, error) {
	columns := arrowcodec.Config{Keep: s.in.Settings.Columns.Keep}
	draft, err := arrowcodec.NewPlan(model.Spec{Takes: model.Records}, columns)
	if err != nil {
		return nil, err
	}
	names := draft.Explain(sample).Features
	if len(names) == 0 {
		return nil, fmt.Errorf("its first rows have no column for the model, besides any of %s; "+
			"name the features with %s", setting.Keep, setting.Features)
	}
	return names, nil
}

// onlyText is nil if a column has the name of the model's input.
func onlyText(columns []*table.Field, sample *table.Table) ([]string, error) {
	keys, _ := schema.KeysOf(columns)
	if keys.FindFeatures([]string{plan.TextInput})[0].IsFound() {
		return nil, nil
	}
	var all, texts []string
	for _, f := range columns {
		if f.Name == wire.ErrorColumn {
			continue
		}
		all = append(all, f.Name)
		if f.Name == "input_ids" {
			return nil, fmt.Errorf("the model takes a text, and column %q looks like its tokens; name the text "+
				"with %s, or give %s the .onnx file itself to feed it tokens", f.Name, setting.Features, setting.Model)
		}
		if mayHoldText(f, sample) {
			texts = append(texts, f.Name)
		}
	}
	switch len(texts) {
	case 0:
		return nil, fmt.Errorf("the model takes a text, and none of the columns is one (%s); name it with %s",
			errtext.List(all), setting.Features)
	case 1:
		return texts, nil
	}
	return nil, fmt.Errorf("the model takes one text, and there are several (%s); name it with %s",
		errtext.List(texts), setting.Features)
}

// mayHoldText also holds for cells that are all empty.
func mayHoldText(f *table.Field, sample *table.Table) bool {
	at := slices.Index(sample.Schema.Fields, f)
	if at < 0 || !cells.Untyped(f.Decoded()) {
		return f.Decoded().IsText()
	}
	var votes cells.Votes
	for _, batch := range sample.Batches {
		votes.Count(&batch.Columns[at])
	}
	return votes.Winner() == schema.Text || votes.Winner() == schema.Unknown
}
