package cells

import (
	"fmt"

	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/schema"
	"github.com/volley-inference/volley/internal/table"
)

// appendJSONValue reads one of a RawJSON column as a cell that holds its text.
func (r *Reader) appendJSONValue(out, a *table.Array, i int) error {
	var room [32]byte
	first := a.Bytes(i)[0]
	isString := first == '"'
	text := table.AppendText(room[:0], a, i)
	takesOneValue := r.Want != schema.Sparse && r.Want != schema.JSON && r.ListDepth == 0
	switch {
	case r.Want == schema.Text && isString && !takesOneValue && !r.NeedsList:
		out.Children[0].AppendBytes(text)
		out.EndMember(0)
		return nil
	case !takesOneValue:
	case r.Want == schema.Text && (isString || r.TakesAnyText):
		// Unlike a cell, a string is never missing.
		out.AppendBytes(schema.AppendValue(text[:0], a, i))
		return nil
	case first == '[' || first == '{':
		r.appendFailed(out)
		return fmt.Errorf("%s is a list or an object, and the model takes one value", errtext.Quote(text))
	case r.Want == schema.Text:
		out.AppendNulls(1)
		return fmt.Errorf("%.80s is no string, and the model takes text; put it in quotes", string(text))
	case r.Want == schema.Category && !r.isCategory(text):
		text = schema.AppendValue(text[:0], a, i)
	}
	return r.appendText(out, text)
}
