package arrowcodec

// Config says which columns feed the model and which go into the result. The
// zero value binds columns by name, and keeps those that the model does not use.
type Config struct {
	// Keep lists the columns that are copied to the result, in that order. Nil
	// keeps those that the model does not consume.
	Keep []string
	// Features lists the columns that feed the model, in the model's order,
	// for a model whose names are absent or differ from the columns'.
	Features []string
	// Inputs holds settings by the name of a feature or of an input tensor.
	Inputs map[string]Input
	// Rename maps the name of a model's output to that of its result column.
	Rename map[string]string

	// Nulls and Fill apply to every input that has no policy of its own.
	Nulls NullPolicy
	Fill  any
	// Pad applies to every input of variable length that has none of its own.
	Pad any

	// MaxMessageBytes bounds what one message may decode to. Zero is 64 MiB.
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

	// Pad is the value that short lists are filled up with. Without it, rows
	// share a batch only if they have one shape.
	Pad any
	// PadTo lists the lengths to pad to. By default there are four to each doubling.
	PadTo []int
	// Trim names the outputs that have a value for each item of this input, and
	// so lose those for the padding.
	Trim []string

	// Type fixes a column of a data frame as one of: number, integer, text,
	// boolean, json, datetime, bytes. By default the first message decides.
	Type string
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
