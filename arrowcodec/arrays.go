package arrowcodec

import (
	"cmp"
	"fmt"

	"github.com/volley-inference/volley/internal/format/ipc"
	"github.com/volley-inference/volley/internal/schema"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/tensors"
	"github.com/volley-inference/volley/model"
)

// An output of type Arrow may be any column: a time, a struct, or lists of many lengths.

// fieldFor is nil for an output that is not supported.
func fieldFor(spec model.TensorSpec) *table.Field {
	if spec.Type != model.Arrow {
		return tensors.Field(spec.Type, spec.Shape)
	}
	stream, err := ipc.ParseOwn(spec.Schema)
	if err != nil || len(stream.Schema.Fields) != 1 {
		return nil
	}
	field := table.Plain(stream.Schema.Fields[0], false)
	field.Nullable = true
	return field
}

// conformArray returns the tensor as an Arrow one of the output's type.
func (o output) conformArray(t model.Tensor) (model.Tensor, error) {
	array, err := tensors.ToCheckedArray(t, t.Shape[0])
	if err != nil {
		return t, err
	}
	if o.Type != model.Arrow && array.Nulls == array.Len && array.Len > 0 && len(squeeze(o.Shape)) == 0 {
		// A batch in which every value is missing cannot tell its type.
		nulls := table.Nulls(o.field, array.Len)
		return o.conform(tensors.FromArray(t.Name, &nulls), array.Len)
	}
	if o.Type != model.Arrow {
		return t, fmt.Errorf("is not %s: it %w %s", o.field.Type(), errValue, array.Field.Type())
	}
	if t.Type == model.Arrow && array.Field.Type() == o.field.Type() {
		return t, nil
	}
	cast, err := schema.Cast(array, o.field)
	if err != nil {
		return t, fmt.Errorf("%w another type than before: %w", errValue, err)
	}
	return tensors.AsArrow(t.Name, cast), nil
}

// widerArray is an output of type Arrow that also holds the tensor's values, if there is one.
func (o output) widerArray(given model.Tensor) (output, bool) {
	array, err := tensors.ToCheckedArray(given, given.Shape[0])
	if err != nil {
		return o, false
	}
	wider := schema.Wider(o.field, table.Plain(array.Field, false))
	if wider == nil {
		return o, false
	}
	o.Type = model.Arrow
	o.Shape = nil
	o.field = wider
	return o, true
}

// parseArrays reads the Arrow tensors once, for all the messages that the batch has rows of.
func (s *Scores) parseArrays() (err error) {
	s.arrays = nil
	for i, t := range s.tensors {
		if t.Type != model.Arrow {
			continue
		}
		s.arrays = table.Resize(s.arrays, len(s.tensors))
		s.arrays[i], err = tensors.ToArray(t)
		if err != nil {
			return err
		}
	}
	return nil
}

func isArrow(o output) bool { return o.Type == model.Arrow }

// joinArrays finishes the outputs of type Arrow.
func (w *ownColumns) joinArrays() (err error) {
	for i, out := range w.outputs {
		if isArrow(out) {
			joined, joinErr := w.pieces[i].Join(out.field, table.MaxBytes)
			// Its memory is used again, and so must not be the reply's.
			w.own[i] = joined.Clone()
			w.pieces[i] = table.Pieces{}
			err = cmp.Or(err, joinErr)
		}
	}
	return err
}
