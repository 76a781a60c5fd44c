package arrowcodec

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	"github.com/volley-inference/volley/internal/format/cells"
	"github.com/volley-inference/volley/internal/number"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/tensors"
	"github.com/volley-inference/volley/model"
)

// Text files have no types. This file alone knows of their cells: it turns them
// into the values that the model wants, and the rest of the codec encodes those
// like any other column.

// maxGuessedRows is how many cells of each batch show the type of a column.
const maxGuessedRows = 4096

// conversion makes a column of values from one of cells, or of Spark's vectors.
type conversion struct {
	source *source
	// from is where the cells are. The source reads the values.
	from   path
	reader converter
	field  *table.Field
}

// converter appends one value to out, even if it fails. A nil array is a null.
type converter interface {
	Append(out, a *table.Array, i int) error
}

// holdsCells reports whether the source's column has to be converted for its rule.
func (s *source) holdsCells() bool {
	wantsText := tensors.IsText(s.input.Type) && s.rule.asJSON != model.Bool
	isRaw := s.leaf.Is(table.RawJSON) && s.rule.asJSON != model.JSON
	return cells.Untyped(s.leaf) || cells.Quoted(s.leaf) && !wantsText || isRaw
}

// planConversions points the sources of cells at columns that follow the table's own.
func (p *plan) planConversions(columns int) {
	for _, s := range p.sources {
		c := conversion{source: s, from: s.path}
		switch {
		case s.vectors != nil:
			c.reader = s.vectors
			c.field = s.vectors.field
		case s.isJSONValue:
			reader := s.cellReader()
			reader.IsJSONValue = true
			reader.TakesAnyText = s.input.typed != nil
			reader.ShortensNumbers = reader.TakesAnyText && s.input.frame.RejectsNulls
			c.reader = &reader
			c.field = reader.Field(0)
		case s.converted:
			reader := s.cellReader()
			c.reader = &reader
			c.field = reader.Field(listDepth(s.column.field, s.leaf))
		default:
			continue
		}
		s.path = path{columns + len(p.conversions)}
		p.conversions = append(p.conversions, c)
	}
}

func listDepth(f, leaf *table.Field) int {
	if f == leaf {
		return 0
	}
	return 1 + listDepth(f.Decoded().Children[0], leaf)
}

func (s *source) cellReader() cells.Reader {
	if s.input.Sparse {
		return cells.Reader{Want: cells.Sparse}
	}
	reader := s.rule.cellReader()
	if wish := s.input.typed; wish != nil {
		reader = cells.Reader{Want: wish.cellWant(), Advice: wish.adviceOnText()}
	}
	reader.Spelling = cells.SpellingOf(s.leaf)
	// Where no null is taken, a cell that says None is a word.
	isFrame := s.rule.frame != nil && !s.rule.frame.RejectsNulls
	reader.AsPandas = cells.Untyped(s.leaf) && !s.isJSONValue && (isFrame || s.rule.categories != nil)
	if s.packed {
		_, takesOneValue := s.unpacked(0)
		reader.NeedsList = !takesOneValue
		reader.ListDepth = max(1, len(s.input.Shape))
		reader.Shape = s.input.Shape
	}
	return reader
}

func (r *rule) cellReader() cells.Reader {
	switch {
	case r.asJSON == model.JSON:
		return cells.Reader{Want: cells.Anything}
	case r.asJSON == model.Bool:
		return cells.Reader{Want: cells.Booleans}
	case tensors.IsText(r.dataType):
		return cells.Reader{Want: cells.Texts}
	case r.categories != nil:
		areNumbers := r.categories.byValue != nil
		return cells.Reader{Want: cells.Categories, Categories: r.categories.codes, AreNumbers: areNumbers}
	case r.categorical:
		return cells.Reader{Want: cells.Numbers, Advice: cmp.Or(r.doubt, noCategories())}
	case number.IsFloatType(r.dataType) && r.frame == nil:
		return cells.Reader{Want: cells.Floats, Advice: r.doubt}
	}
	return cells.Reader{Want: cells.Numbers}
}

// convertCells returns the batch with a column of values for each conversion. A
// cell that cannot be read fails its row. The batch starts at row first.
func (m *Message) convertCells(batch table.Batch, first int) table.Batch {
	columns := slices.Grow(slices.Clip(batch.Columns), len(m.plan.conversions))
	// Views can repeat one long text in every row.
	left := m.codec.maxTensorBytes()
	for i := range m.plan.conversions {
		c := &m.plan.conversions[i]
		if floats, ok := m.readFloats(c, &batch, first); ok {
			columns = append(columns, floats)
			continue
		}
		values := table.Array{Values: make([]byte, 0, batch.Rows*c.field.Width)}
		values.Reset(c.field)
		for row := range batch.Rows {
			a, at := c.from.at(&batch, row)
			if a != nil {
				left -= a.Cost(at, left)
			}
			if vectors := c.source.vectors; vectors != nil && c.source.input.variable && values.Size() > left {
				// A sparse vector grows as it is converted.
				left = -1
			}
			if left < 0 {
				m.Fail(first+row, first+row+1, m.errTooLarge().Error())
				a = nil
			}
			if a != nil && c.source.rule.standsForNull(a, at) {
				m.standIns = count(m.standIns, c.source.column.name)
				a = nil
			}
			if err := c.reader.Append(&values, a, at); err != nil {
				m.Fail(first+row, first+row+1, c.source.blame(err))
			}
		}
		if tensors.IsText(c.source.input.Type) {
			// The tensor points into these.
			m.size += values.Size()
		}
		columns = append(columns, values)
	}
	return table.Batch{Rows: batch.Rows, Columns: columns}
}

// readFloats is the quick way, for a plain column of numbers.
func (m *Message) readFloats(c *conversion, batch *table.Batch, first int) (table.Array, bool) {
	reader, areCells := c.reader.(*cells.Reader)
	if !areCells || len(c.from) > 1 || c.source.rule.standIns != nil {
		return table.Array{}, false
	}
	return reader.ReadFloats(&batch.Columns[c.from[0]], func(row int, err error) {
		m.Fail(first+row, first+row+1, c.source.blame(err))
	})
}

// encodeSetting writes a value that the user gave, which is read as a cell is.
func (r *rule) encodeSetting(value any) ([]byte, error) {
	reader := r.cellReader()
	a, i, err := reader.Parse(fmt.Sprint(value))
	switch {
	case err != nil:
		return nil, err
	case r.asJSON != 0:
		return r.frameValue(a, i)
	case tensors.IsText(r.dataType):
		return a.Bytes(i), nil
	}
	encoded := make([]byte, r.dataType.Size())
	return encoded, r.storeValue(a, i, encoded)
}

// guessType reports false for a column that has a type of its own.
func guessType(c *column, t *table.Table) (model.DataType, bool) {
	if !cells.Untyped(c.field.Decoded()) && !c.field.Is(table.RawJSON) {
		return 0, false
	}
	return cells.GuessColumn(firstCells(c, t)), true
}

func hasValue(c *column, t *table.Table) bool {
	for cell := range firstCells(c, t) {
		if !cells.IsMissingNumber(cell) {
			return true
		}
	}
	return false
}

// firstCells yields those that show the type of a column.
func firstCells(c *column, t *table.Table) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for b := range t.Batches {
			for row := range min(t.Batches[b].Rows, maxGuessedRows) {
				if a, i := c.path.at(&t.Batches[b], row); a != nil && !yield(a.Bytes(i)) {
					return
				}
			}
		}
	}
}

// isJSONText holds for a cell that was found to hold JSON already.
func isJSONText(f *table.Field) bool { return f == cells.JSON || f.Is(table.RawJSON) }
