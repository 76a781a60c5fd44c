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
}

// NullPolicy says what a null becomes. The zero value is NullsNaN for float
// tensors and NullsReject for all others.
type NullPolicy string

const (
	// NullsNaN sends NaN, which tree models read as missing.
	NullsNaN NullPolicy = "nan"
	// NullsReject fails the row, with an error that names the column.
	NullsReject NullPolicy = "reject"
	// NullsFill sends the Fill value.
	NullsFill NullPolicy = "fill"
	// NullsMask sends the Fill value, and false in the Mask tensor.
	NullsMask NullPolicy = "mask"
)
