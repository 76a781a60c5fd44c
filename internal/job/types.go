package job

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"strconv"

	"github.com/volley-inference/volley/internal/format/jsonl"
	"github.com/volley-inference/volley/internal/schema"
	"github.com/volley-inference/volley/internal/schema/cells"
	"github.com/volley-inference/volley/internal/schema/pick"
	"github.com/volley-inference/volley/internal/source/fromfiles"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/number"
	"github.com/volley-inference/volley/internal/wire"
	"github.com/volley-inference/volley/model"
)

// pandas gives a column one type by all of its values: integers become floats if a single one
// is missing. So where a model does not tell a type, a job reads the column first, and
// only as far as it could still change.

// typingRows is fixed, so that no type depends on the size of a batch.
const typingRows = 4096

// typing is what the rows so far show of one input.
type typing struct {
	// kind is Unknown while all values are missing.
	kind    schema.Type
	hasGaps bool
	// isText says that some file has the values as cells or as JSON, and so in no type of their own.
	isText bool
	// padded is a cell such as 007.
	padded []byte
	// isJSON says that some file has them as JSON.
	isJSON bool
	// hasHuge says that an integer is beyond int64, and isBeyondUnsigned that not all fit uint64.
	hasHuge, isBeyondUnsigned bool
}

func (t *typing) isSettled() bool {
	return t.kind != schema.Unknown && t.kind != schema.Integer && (t.kind != schema.Boolean || t.hasGaps)
}

// settle is Unknown if the values are to stay as they come.
func (t *typing) settle(takes model.Form) (schema.Type, error) {
	changesWithGaps := t.hasGaps && (takes == model.Frame || takes == model.Array)
	switch {
	case t.padded != nil && t.kind != schema.Text:
		return 0, cells.ErrLeadingZero(t.padded)
	case t.kind == schema.Integer && t.hasHuge && takes == model.Tensors:
		return schema.Number, nil
	case t.kind == schema.Integer && t.hasHuge && (t.isBeyondUnsigned || t.hasGaps):
		return schema.JSON, nil
	case t.kind == schema.Integer && t.hasHuge:
		return schema.Unsigned, nil
	case t.kind == schema.Boolean && changesWithGaps && t.isJSON:
		return schema.Number, nil
	case t.kind == schema.Integer && (changesWithGaps || takes == model.Tensors && t.isText):
		return schema.Number, nil
	case t.kind == schema.Boolean && changesWithGaps:
		return schema.NullableBoolean, nil
	case t.kind == schema.JSON && takes != model.Tensors:
		// pandas leaves JSON in a cell as text.
		return schema.Text, nil
	case !t.isText || t.kind.IsNested():
		return schema.Unknown, nil
	}
	return t.kind, nil
}

func (s *Survey) mayChange(f *table.Field) bool {
	switch {
	case f == nil, f.Meta(wire.PandasTypeKey) != "":
		return false
	case f.Is(table.RawJSON):
		// An endpoint gets JSON as it was written.
		return s.in.Spec.Takes != model.Records
	}
	isPlain := f.Kind == table.Int || f.Kind == table.Float || f.Kind == table.Bool
	return cells.Untyped(f.Decoded()) || isPlain && f.Meta("ARROW:extension:name") == ""
}

func (s *Survey) findTypes(ctx context.Context, file *fromfiles.File) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	layout := s.Plan.Codec.NewPicker().LayoutOf(file.Table().Schema)
	open := map[int]*typing{}
	mayWiden := s.Plan.Codec.MayWiden()
	for at, name := range s.Plan.Codec.Untyped() {
		f := layout.Features[at]
		if f != nil && f.Kind == table.Int && f.Width <= 2 {
			name = cmp.Or(name, mayWiden[at])
		}
		if name != "" && s.mayChange(f) && !s.Plan.IsDerived(f.Name) {
			s.types[name] = cmp.Or(s.types[name], &typing{})
			s.types[name].isText = s.types[name].isText || f.Decoded().IsText()
			open[at] = s.types[name]
		}
	}
	var picked pick.Picked
	for ctx.Err() == nil {
		maps.DeleteFunc(open, func(_ int, t *typing) bool { return t.isSettled() })
		if len(open) == 0 {
			return nil
		}
		batch, err := file.NextBatch()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := layout.Pick(&picked, &batch, func(int, string) {}); err != nil {
			return err
		}
		for at, t := range open {
			t.note(&picked.Features[at], s.in.Spec.Takes)
		}
	}
	return ctx.Err()
}

// note takes no notice of a few values of another kind, which will fail their own rows.
func (t *typing) note(column *table.Array, takes model.Form) {
	var votes cells.Votes
	votes[schema.Unknown] = column.Nulls
	switch {
	case column.Field.Is(table.RawJSON):
		t.isJSON = true
		t.countJSON(&votes, column, takes == model.Frame || takes == model.Array)
	case column.Field.Decoded().IsText():
		for row := range column.Len {
			if a, i := column.At(row); a != nil {
				votes[t.typeOfCell(a.Bytes(i))]++
			}
		}
	default:
		votes[schema.TypeOf(column.Field)]++
	}
	t.hasGaps = t.hasGaps || votes[schema.Unknown] > 0
	t.kind = cmp.Or(t.kind, votes.Winner())
	if t.kind == schema.Integer && votes[schema.Number] > 0 {
		t.kind = schema.Number
	}
}

func (t *typing) typeOfCell(cell []byte) schema.Type {
	if cells.IsMissingNumber(cell) {
		return schema.Unknown
	}
	if t.padded == nil && cells.HasLeadingZero(cell) {
		t.padded = bytes.Clone(cell)
	}
	t.isBeyondUnsigned = t.isBeyondUnsigned || cell[0] == '-'
	if !cells.IsHuge(cell) {
		return cells.Guess(cell)
	}
	_, err := strconv.ParseUint(string(cell), 10, 64)
	t.hasHuge = true
	t.isBeyondUnsigned = t.isBeyondUnsigned || err != nil
	return schema.Integer
}

// countJSON with asPandas takes 2.0 for an integer, and strings for numbers if all are, as read_json does.
func (t *typing) countJSON(votes *cells.Votes, column *table.Array, asPandas bool) {
	var quoted cells.Votes
	for row := range column.Len {
		if !column.Marked(row) {
			continue
		}
		value := column.Bytes(row)
		own := jsonl.TypeOf(value)
		switch {
		case own == schema.Text && asPandas && len(value) > len(`""`):
			quoted[t.typeOfCell(value[1:len(value)-1])]++
		case own == schema.Integer, own == schema.JSON:
			own = t.typeOfCell(value)
		case own == schema.Number && asPandas && isWhole(value):
			own = schema.Integer
		}
		votes[own]++
	}
	if quoted[schema.Integer]+quoted[schema.Number] == votes[schema.Text] {
		votes[schema.Integer] += quoted[schema.Integer]
		votes[schema.Number] += quoted[schema.Number]
		votes[schema.Text] = 0
	} else if quoted[schema.Integer]+quoted[schema.Number] > 0 {
		// One word keeps all strings what they are.
		t.kind = schema.Text
	}
}

func isWhole(text []byte) bool {
	value, _ := number.Parse(text)
	whole, ok := value.Whole()
	return ok && !whole.IsInexact()
}

// firstRows is the size of the survey's chunks. It is small where no more than a sample is needed.
func (s *Survey) firstRows() int {
	if s.in.Spec.Takes == model.Tensors && len(s.in.Spec.Inputs) > 0 {
		return fromfiles.SampleRows
	}
	return typingRows
}
