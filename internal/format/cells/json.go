package cells

import (
	"bytes"
	"fmt"
	"strconv"

	"github.com/volley-inference/volley/internal/errtext"
	"github.com/volley-inference/volley/internal/table"
)

// appendJSONValue reads a value of any type as a cell that holds its text.
func (r *Reader) appendJSONValue(out, a *table.Array, i int) error {
	text := table.AppendText(nil, a, i)
	isString := a.Field.IsText() && (!a.Field.Is(table.RawJSON) || a.Bytes(i)[0] == '"')
	isNested := !isString && (text[0] == '[' || text[0] == '{')
	takesOneValue := r.Want != Sparse && r.Want != Anything && r.ListDepth == 0
	switch {
	case !takesOneValue:
	case r.Want == Texts && r.ShortensNumbers && !isString && !isNested:
		out.AppendBytes(shortest(text))
		return nil
	case r.Want == Texts && (isString || r.TakesAnyText):
		// Unlike a cell, a string is never missing.
		out.AppendBytes(text)
		return nil
	case isNested:
		out.AppendNulls(1)
		return fmt.Errorf("%s is a list or an object, and the model takes one value", errtext.Quote(text))
	case r.Want == Texts:
		out.AppendNulls(1)
		return fmt.Errorf("%.80s is no string, and the model takes text; put it in quotes", text)
	}
	return r.appendText(out, text)
}

// shortest leaves integers and booleans as they are.
func shortest(text []byte) []byte {
	value, err := strconv.ParseFloat(string(text), 64)
	if err != nil || !bytes.ContainsAny(text, ".eE") {
		return text
	}
	return bytes.TrimSuffix(table.AppendPythonFloat(nil, value), []byte(".0"))
}
