package arrowcodec

import (
	"maps"
	"slices"

	"github.com/volley-inference/volley/internal/schema"
)

// Config says which columns feed the model and which go into the result. The
// zero value binds columns by name, and keeps those that the model does not use.
type Config struct {
	// Keep lists the columns that are copied to the result, in that order. Nil
	// keeps those that the model does not consume, and "*" stands for all.
	Keep []string
	// Features lists the columns that feed the model, in the model's order,
	// for a model whose names are absent or differ from the columns'.
	Features []string
	// Inputs holds settings by the name of a feature, of an input tensor, or of a
	// column that is named in Features.
	Inputs map[string]Input
	// Rename maps the name of a model's output to that of its result column.
	Rename map[string]string

	// Nulls and Fill apply to every input that has no policy of its own.
	Nulls NullPolicy
	Fill  any
	// Pad applies to every input of variable length that has none of its own.
	Pad any
	// Missing and Unknown apply to every input that has none of its own.
	Missing []string      `json:",omitempty"`
	Unknown UnknownPolicy `json:",omitempty"`

	// Absent applies to every feature and kept column that has none of its own.
	Absent AbsentPolicy `json:",omitempty"`
	// MaxMessageBytes bounds what one message may decode to. Zero is an eighth of the memory.
	MaxMessageBytes int
}

// Input holds the settings of one feature or input tensor.
type Input struct {
	// Columns feed the input, side by side. A field of a struct is "parent.field".
	Columns []string
	Nulls   NullPolicy
	// Fill is the number, boolean or string that stands in for a null.
	Fill any
	// Mask names the model's input that is told which values were present.
	Mask string
	// Categories lists a feature's categories by code, in place of the model's own.
	Categories []string
	// Missing lists numbers and texts that are read as nulls, such as -999.
	Missing []string      `json:",omitempty"`
	Unknown UnknownPolicy `json:",omitempty"`

	Absent AbsentPolicy `json:",omitempty"`
	// Pad is the value that short lists are filled up with. Without it, rows
	// share a batch only if they have one shape.
	Pad any
	// PadTo lists the lengths to pad to. By default there are four to each doubling.
	PadTo []int
	// Trim names the outputs that have a value for each item of this input, and
	// so lose those for the padding.
	Trim []string

	// Type fixes a column of a data frame as one of: number, integer, unsigned,
	// text, boolean, nullable_boolean, json, datetime, bytes. By default a job's whole
	// input decides, and in a stream each row's own value.
	Type string
	// Constant is the number, boolean or string that feeds the whole input, in place of a column.
	Constant any `json:",omitempty"`
}

// NullPolicy says what a null becomes. The zero value is NullsNone for data
// frames, NullsOmit for sparse tensors, NullsNaN for floats, and else NullsReject.
type NullPolicy string

const (
	// NullsNaN sends NaN, which tree models read as missing.
	NullsNaN NullPolicy = "nan"
	// NullsNone sends what pandas would hold: NaN for a number, and else None.
	NullsNone NullPolicy = "none"
	// NullsOmit leaves the entry out of a sparse tensor.
	NullsOmit NullPolicy = "omit"
	// NullsReject fails the row, with an error that names the column.
	NullsReject NullPolicy = "reject"
	// NullsFill sends the Fill value.
	NullsFill NullPolicy = "fill"
	// NullsMask sends the Fill value, and false in the Mask tensor.
	NullsMask NullPolicy = "mask"
)

// UnknownPolicy says what becomes of a value that is none of a feature's categories.
// The zero value does as the model's own library does.
type UnknownPolicy string

const (
	// UnknownMissing makes it a null.
	UnknownMissing UnknownPolicy = "missing"
	// UnknownReject fails its row.
	UnknownReject UnknownPolicy = "reject"
)

// AbsentPolicy says what becomes of a row that lacks a key or column. By default it fails, unless that
// has a Fill, or the row is in a file in which other rows have the key.
type AbsentPolicy string

const (
	// AbsentNull gives it a null.
	AbsentNull AbsentPolicy = "null"
	// AbsentFail fails it in any case.
	AbsentFail AbsentPolicy = "fail"
)

// defaults are the settings of an input that has none of its own.
func (c Config) defaults() Input {
	return Input{Nulls: c.Nulls, Fill: c.Fill, Missing: c.Missing, Unknown: c.Unknown, Absent: c.Absent}
}

// settingsOf finds those of a column, however it is spelt.
func (c Config) settingsOf(name string) Input {
	keys := slices.Sorted(maps.Keys(c.Inputs))
	if at := schema.Place(name, keys); at >= 0 {
		return c.Inputs[keys[at]]
	}
	return Input{}
}
