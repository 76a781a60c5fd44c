package arrowcodec

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/volley-inference/volley/internal/arrowipc"
	"github.com/volley-inference/volley/internal/errtext"
	"github.com/volley-inference/volley/internal/format/cells"
	"github.com/volley-inference/volley/internal/format/laxjson"
	"github.com/volley-inference/volley/internal/wire"
	"github.com/volley-inference/volley/model"
)

var columnTypes = map[string]model.DataType{
	"number": model.Float64, "integer": model.Int64, "text": model.Text, "boolean": model.Bool,
	"json": model.JSON, "datetime": model.DateTime, "bytes": model.Bytes,
}

func checkUndeclared(config Config) error {
	if len(config.Features) == 0 && config.Keep == nil {
		return errors.New("the model declares no inputs; name the columns that it takes with --features A,B, or those that it does not with --keep ID")
	}
	for _, name := range slices.Sorted(maps.Keys(config.Inputs)) {
		switch settings := config.Inputs[name]; {
		case settings.Type != "" && columnTypes[settings.Type] == 0:
			return fmt.Errorf("inputs: %s: type %q is not one of %s", name, settings.Type, strings.Join(slices.Sorted(maps.Keys(columnTypes)), ", "))
		case len(config.Features) > 0 && !slices.Contains(config.Features, name):
			return fmt.Errorf("inputs: %q is not among --features%s", name, errtext.Nearest(name, config.Features))
		}
	}
	return nil
}

// bindUndeclared makes an input of each column that the user has not set aside.
func (c *Codec) bindUndeclared(stream *arrowipc.Stream) *plan {
	index, names := newColumnIndex(stream.Schema.Fields), c.config.Features
	if len(names) == 0 {
		for _, name := range c.config.Keep {
			if kept, err := index.findKept(name); err == nil {
				kept.consumed = true
			}
		}
		names = namesOf(slices.DeleteFunc(slices.Clone(index.top), func(c *column) bool { return c.consumed || c.name == wire.ErrorColumn }))
	}
	config := c.config
	config.Features, config.Inputs = nil, maps.Clone(config.Inputs)
	specs := make([]model.TensorSpec, len(names))
	for i, name := range names {
		settings := config.Inputs[name]
		specs[i] = model.TensorSpec{Name: name, Type: columnTypes[settings.Type]}
		if specs[i].Type == 0 {
			specs[i].Type = model.JSON
			if found, _ := index.find(&slot{column: append(settings.Columns, name)[0]}); found != nil {
				specs[i].Type = c.typeFor(found, stream, inherit(settings, Input{Nulls: config.Nulls, Fill: config.Fill}))
			}
		}
		if config.Inputs == nil {
			config.Inputs = map[string]Input{}
		}
		// Naming the column keeps the only list from standing in for it.
		settings.Type, settings.Columns = "", append(slices.Clip(settings.Columns), name)[:max(1, len(settings.Columns))]
		config.Inputs[name] = settings
	}
	inputs, err := resolveInputs(specs, c.frame, config)
	if len(specs) == 0 {
		err = errors.New("--keep leaves no column for the model")
	}
	p := c.bind(stream.Schema.Fields, inputs)
	if err != nil {
		p.problems, p.failure = append(p.problems, err), err.Error()
	}
	return p
}

// typeFor sends the integers of a data frame as floats, unless they cannot be
// null: the type must not depend on which rows share a batch.
func (c *Codec) typeFor(found *column, stream *arrowipc.Stream, settings Input) model.DataType {
	switch f := found.field.Decoded(); {
	case len(settings.Categories) > 0:
		return model.Float64
	case f.Meta(wire.CellsKey) == wire.CellsValue:
		return typeOfCells(found, stream)
	case f.Kind == arrowipc.Int && (settings.Nulls == NullsReject || settings.Nulls == NullsFill || settings.Nulls == "" && c.frame == nil):
		if !f.Signed && f.Width == 8 {
			return model.Uint64
		}
		return model.Int64
	case isNumeric(f):
		return model.Float64
	case f.Kind == arrowipc.Bool:
		return model.Bool
	case f.IsText():
		return model.Text
	case f.IsBinary():
		return model.Bytes
	case f.Kind == arrowipc.Date || f.Kind == arrowipc.Timestamp:
		return model.DateTime
	}
	return model.JSON
}

// typeOfCells goes by most of the cells, so that a few bad ones fail their own rows.
func typeOfCells(found *column, stream *arrowipc.Stream) model.DataType {
	votes, winner := map[model.DataType]int{}, model.JSON
	for b := range stream.Batches {
		for row := range min(stream.Batches[b].Rows, 4096) {
			a, i := found.at(&stream.Batches[b], row)
			if a == nil || cells.IsMissingNumber(a.Bytes(i)) {
				continue
			}
			vote := typeOfCell(bytes.TrimSpace(a.Bytes(i)))
			if votes[vote]++; votes[vote] > votes[winner] {
				winner = vote
			}
		}
	}
	if votes[model.Text] > votes[winner]/4 {
		return model.Text
	}
	return winner
}

func typeOfCell(cell []byte) model.DataType {
	plain, _ := cells.Number(cell, cells.Point)
	switch _, isNumber := parseNumber(plain); {
	case bytes.EqualFold(cell, []byte("true")) || bytes.EqualFold(cell, []byte("false")):
		return model.Bool
	case isNumber:
		return model.Float64
	case len(cell) > 0 && (cell[0] == '[' || cell[0] == '{') && laxjson.Valid(cell):
		return model.JSON
	}
	return model.Text
}

func describeInputs(inputs []*input) string {
	described := make([]string, len(inputs))
	for i, in := range inputs {
		described[i] = errtext.Quote(in.Name) + " " + in.slots[0].rule.describeValues()
	}
	return strings.Join(described, ", ")
}
