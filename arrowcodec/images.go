package arrowcodec

import (
	"fmt"
	"slices"

	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/tensors"
	"github.com/volley-inference/volley/model"
)

// An image stays a file until its call, as it is far smaller so. This file finds the columns that hold one.

// imageBytes is the field that has the file in Hugging Face's struct.
const imageBytes = "bytes"

// fileIn is the binary field of a column, or nil. child is its place in a struct, or -1 for the column itself.
func fileIn(f *table.Field) (file *table.Field, child int) {
	child = -1
	if f.Kind == table.Struct {
		child = slices.Index(table.Names(f.Children), imageBytes)
	}
	if child >= 0 {
		f = f.Children[child]
	}
	if !f.Decoded().IsBinary() {
		return nil, -1
	}
	return f, child
}

func (in *input) takesFileFrom(f *table.Field) bool {
	file, _ := fileIn(f)
	return in.Image != nil && !tensors.IsText(in.Type) && file != nil
}

// decodes is false for bytes that may be the pixels themselves, if nobody has said how to decode.
func (in *input) decodes(sources []*source) bool {
	return len(sources) == 1 && in.takesFileFrom(sources[0].field) && (in.Image.Refusal == "" || !sources[0].packed)
}

// asFiles gives the input and its source as they are sent.
func (in *input) asFiles(column *source) (*input, *source, error) {
	if in.Image.Refusal != "" {
		name := errtext.Quote(column.field.Name)
		return in, column, fmt.Errorf("column %s holds images, and %s", name, in.Image.Refusal)
	}
	sent := &input{TensorSpec: model.TensorSpec{Name: in.Name, Type: model.Bytes, Image: in.Image}, index: in.index}
	sent.setShape(nil)
	rule, err := newRule(sent, Input{Nulls: NullsReject}, nil)
	if err != nil {
		return in, column, err
	}
	sent.slots = []slot{{column: column.column, rule: rule, want: column.want}}
	file, _ := fileIn(column.field)
	named := *file
	named.Name = column.field.Name
	s := newSource(sent, &sent.slots[0], &named)
	s.nullError = fmt.Errorf("column %s has no image", errtext.Quote(named.Name))
	return sent, s, nil
}

// filesOf takes them out of their structs, without a copy.
func filesOf(column table.Array) table.Array {
	_, child := fileIn(column.Field)
	if child < 0 {
		return column
	}
	files := column.Children[child]
	own := files
	files.Validity = make([]byte, (files.Len+7)/8)
	files.Nulls = files.Len
	for row := range files.Len {
		if column.Marked(row) && own.Marked(row) {
			files.Validity[row/8] |= 1 << (row % 8)
			files.Nulls--
		}
	}
	return files
}
