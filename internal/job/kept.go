package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/volley-inference/volley/internal/format"
	"github.com/volley-inference/volley/internal/schema"
	"github.com/volley-inference/volley/internal/schema/pick"
	"github.com/volley-inference/volley/internal/table"
)

// keptColumn is one column of the output, in all the files.
type keptColumn struct {
	// types has the column's in each file, or nil where the file lacks it.
	types []*table.Field
	// candidates are the types that may hold all its values. The first is being tried.
	candidates []*table.Field
	// refusal is why the first that was tried does not.
	refusal error
	// isOut says that the candidate has failed in this round.
	isOut bool
}

// unifyKept finds one type for each column that any file keeps. It reads a file only
// if its type alone does not tell, as with integers beside floats.
func unifyKept(ctx context.Context, config Input, kept [][]*table.Field) (fields []*table.Field, err error) {
	columns := matchByName(kept)
	for _, c := range columns {
		c.findCandidates()
	}
	for open := slices.Clone(columns); len(open) > 0; {
		for index := range config.Sources {
			if err := tryCandidates(ctx, config, index, open); err != nil {
				return nil, err
			}
		}
		open = slices.DeleteFunc(open, func(c *keptColumn) bool { return !c.isOut })
		for _, c := range open {
			if len(c.candidates) == 1 {
				return nil, c.conflict(config)
			}
			c.candidates = c.candidates[1:]
			c.isOut = false
		}
	}
	fields = []*table.Field{}
	for _, c := range columns {
		fields = append(fields, c.candidates[0])
	}
	return fields, nil
}

// matchByName lists the columns in the order in which they first come.
func matchByName(kept [][]*table.Field) (columns []*keptColumn) {
	var first []*table.Field
	for index, fields := range kept {
		for i, at := range table.Places(fields, first) {
			if at < 0 {
				at = len(columns)
				first = append(first, fields[i])
				columns = append(columns, &keptColumn{types: make([]*table.Field, len(kept))})
			}
			columns[at].types[index] = fields[i]
		}
	}
	return columns
}

// findCandidates puts the type that is wide enough for all before each file's own. One
// of those fits if the other files have only nulls.
func (c *keptColumn) findCandidates() {
	given := slices.DeleteFunc(slices.Clone(c.types), func(f *table.Field) bool { return f == nil })
	for i, f := range given {
		if f.Is(table.RawJSON) {
			given[i] = table.NewField(f.Name, table.Null)
		}
	}
	add := func(f *table.Field) {
		if !slices.ContainsFunc(c.candidates, func(known *table.Field) bool { return known.Type() == f.Type() }) {
			candidate := *f
			candidate.Name = given[0].Name
			candidate.Nullable = true
			c.candidates = append(c.candidates, &candidate)
		}
	}
	differs := func(f *table.Field) bool { return f.Type() != given[0].Type() || f.Ordered != given[0].Ordered }
	// Narrow indices could not number the categories of all files.
	if f := given[0]; f.Kind == table.Dictionary && f.Width >= 4 && !slices.ContainsFunc(given, differs) {
		add(f)
		return
	}
	wider := table.Plain(given[0], false)
	for _, f := range given {
		if wider != nil {
			wider = schema.Wider(wider, table.Plain(f, false))
		}
	}
	if wider != nil {
		add(wider)
	}
	for _, f := range given {
		add(table.Plain(f, false))
	}
}

// tryCandidates marks the columns whose candidate does not hold a file's values.
func tryCandidates(ctx context.Context, config Input, index int, columns []*keptColumn) error {
	isSettled := func(c *keptColumn) bool {
		// A looked-up column is not in the file, and widens as its values come.
		isNotThere := c.types[index] == nil || c.types[index].Is(table.RawJSON)
		return c.isOut || isNotThere || c.candidates[0].Holds(c.types[index])
	}
	columns = slices.DeleteFunc(slices.Clone(columns), isSettled)
	if len(columns) == 0 {
		return nil
	}
	config.Read.JSONInColumns = true
	reader, err := format.Open(config.Sources[index], config.Read)
	if err != nil {
		return err
	}
	defer reader.Close()
	for len(columns) > 0 && ctx.Err() == nil {
		chunk, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		for _, c := range columns {
			if err := c.try(index, reader.Table(chunk.Batch)); err != nil {
				c.isOut = true
				c.refusal = cmp.Or(c.refusal, fmt.Errorf("in %s, %w", config.Sources[index].Label(), err))
			}
		}
		columns = slices.DeleteFunc(columns, isSettled)
	}
	return ctx.Err()
}

func (c *keptColumn) conflict(config Input) error {
	hasType := func(f *table.Field) bool { return f != nil && f.Kind != table.Null }
	first := slices.IndexFunc(c.types, hasType)
	other := max(first, slices.IndexFunc(c.types, func(f *table.Field) bool {
		return hasType(f) && table.Plain(f, false).Type() != table.Plain(c.types[first], false).Type()
	}))
	return fmt.Errorf("column %q is %s in %s and %s in %s, and no one type holds all its values: %w; "+
		"leave it out with --keep, or score the files apart", c.types[first].Name,
		c.types[first].Type(), config.Sources[first].Label(),
		c.types[other].Type(), config.Sources[other].Label(), c.refusal)
}

// try casts the column in some rows of a file.
func (c *keptColumn) try(index int, rows *table.Table) error {
	picker := pick.New(pick.Config{Keep: []pick.Want{{Name: c.types[index].Name}}, MaxBytes: table.MaxBytes})
	var picked pick.Picked
	err := picker.LayoutOf(rows.Schema).Pick(&picked, &rows.Batches[0], func(int, string) {})
	if err == nil && len(picked.Kept) == 1 {
		_, err = schema.Cast(&picked.Kept[0], c.candidates[0])
	}
	return err
}
