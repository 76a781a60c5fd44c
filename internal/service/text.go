package service

import (
	"maps"
	"regexp"
	"slices"

	"github.com/volley-inference/volley/arrowcodec"
	"github.com/volley-inference/volley/internal/backend/text"
	"github.com/volley-inference/volley/internal/job"
	"github.com/volley-inference/volley/internal/table"
)

// feedsText tells whether the user has a text for a model that could take token ids too. In
// doubt it is ids, as in the first release.
func (s Setup) feedsText() bool {
	columns := s.Pipeline.Columns
	shapesLists := func(in arrowcodec.Input) bool { return in.Pad != nil || in.Mask != "" || in.Columns != nil }
	inputs := slices.Collect(maps.Values(columns.Inputs))
	hasListSettings := columns.Pad != nil || slices.ContainsFunc(inputs, shapesLists)
	if hasListSettings || len(columns.Features) > 1 || slices.ContainsFunc(columns.Features, namesTokens) {
		return false
	}
	if len(s.Sources) == 0 || s.Sources[0].Once {
		return len(columns.Features) == 1
	}
	options := s.ReadOptions()
	options.Log = nil
	sample, _, err := job.Sample(s.Sources[0], options)
	if err != nil {
		return false
	}
	for at, f := range sample.Schema.Fields {
		mayFeed := len(columns.Features) == 0 || table.FoldName(f.Name) == table.FoldName(columns.Features[0])
		if mayFeed && (namesTokens(f.Name) || holdsNumberLists(sample, at)) {
			return false
		}
	}
	return true
}

func namesTokens(column string) bool {
	return table.FoldName(column) == table.FoldName(text.TokensInput)
}

var numberList = regexp.MustCompile(`^\s*\[[\d\s,.]+\]\s*$`)

// holdsNumberLists goes by the first value, as text, so that it finds those in CSV cells too.
func holdsNumberLists(sample *table.Table, column int) bool {
	for _, batch := range sample.Batches {
		for row := range batch.Rows {
			if value := table.AppendText(nil, &batch.Columns[column], row); len(value) > 0 {
				return numberList.Match(value)
			}
		}
	}
	return false
}
