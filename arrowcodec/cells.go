package arrowcodec

import (
	"cmp"
	"fmt"

	"github.com/volley-inference/volley/internal/schema"
	"github.com/volley-inference/volley/internal/schema/cells"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/number"
	"github.com/volley-inference/volley/internal/table/tensors"
	"github.com/volley-inference/volley/model"
)

// The cells of a text file and the values of JSON have no type until the model gives them one.

// conversion makes a column of values from one of cells, or of Spark's vectors.
type conversion struct {
	source *source
	// from is where the cells are. The source reads the values.
	from   int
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
	// Arrow's text is read as a number just as JSON's is. A categorical may stand for its codes.
	isForNumber := s.leaf.IsText() && s.rule.refusal(s.leaf) == castToNumber
	return cells.Untyped(s.leaf) || cells.Quoted(s.leaf) && !wantsText || isRaw || isForNumber
}

func listDepth(f, leaf *table.Field) int {
	if f == leaf {
		return 0
	}
	return 1 + listDepth(f.Decoded().Children[0], leaf)
}

func (s *source) cellReader() cells.Reader {
	if s.input.Sparse {
		return cells.Reader{Want: schema.Sparse}
	}
	reader := s.rule.cellReader()
	reader.Spelling = cells.SpellingOf(s.leaf)
	reader.AsPandas = cells.Untyped(s.leaf) && (s.rule.frame != nil || s.rule.categories != nil)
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
		return cells.Reader{Want: schema.JSON}
	case r.asJSON == model.Bool:
		return cells.Reader{Want: schema.Boolean}
	case tensors.IsText(r.dataType):
		return cells.Reader{Want: schema.Text}
	case r.categories != nil:
		areNumbers := r.categories.byValue != nil
		return cells.Reader{Want: schema.Category, Categories: r.categories.codes, AreNumbers: areNumbers}
	case r.categorical:
		return cells.Reader{Want: schema.Exact, Advice: cmp.Or(r.doubt, noCategories())}
	case number.IsFloatType(r.dataType) && r.frame == nil:
		return cells.Reader{Want: schema.Number, Advice: r.doubt}
	}
	return cells.Reader{Want: schema.Exact}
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

// isJSONText holds for a cell that was found to hold JSON already.
func isJSONText(f *table.Field) bool { return f == cells.JSON || f.Is(table.RawJSON) }

// planConversions points the sources of cells at columns that follow those that were picked.
func (e *tensorEncoder) planConversions(columns int) {
	for _, s := range e.sources {
		c := conversion{source: s, from: s.at}
		switch {
		case s.vectors != nil:
			c.reader = s.vectors
			c.field = s.vectors.field
		case s.converted:
			reader := s.cellReader()
			c.reader = &reader
			c.field = reader.Field(listDepth(s.field, s.leaf))
		default:
			continue
		}
		s.at = columns + len(e.conversions)
		e.conversions = append(e.conversions, c)
	}
}

// apply makes the column of values. A cell that cannot be read fails its row.
func (c *conversion) apply(p *part, column *table.Array) table.Array {
	s := c.source
	fail := func(row int, err error) { p.fail(row, s.blame(err)) }
	if reader, areCells := c.reader.(*cells.Reader); areCells && s.rule.standIns == nil {
		if floats, ok := reader.ReadFloats(column, fail); ok {
			return floats
		}
	}
	values := p.convert(column, c.field, c.reader, s.rule.standsForNull, fail)
	if tensors.IsText(s.input.Type) {
		// The tensor points into these.
		p.message.size += values.Size()
	}
	return values
}

// convert reads each value of a column as the given type.
func (p *part) convert(
	column *table.Array, to *table.Field, reader converter,
	standsForNull func(*table.Array, int) bool, fail func(row int, err error),
) (values table.Array) {
	values.Values = make([]byte, 0, p.rows*to.Width)
	values.Reset(to)
	// Views can repeat one long text in every row, and a sparse vector grows as it is converted.
	left := p.message.codec.maxTensorBytes()
	for row := range p.rows {
		a, at := column.At(row)
		if a != nil {
			left -= a.Cost(at, left)
		}
		if to == vectorAsList && values.Size() > left {
			left = -1
		}
		if left < 0 {
			p.fail(row, p.message.errTooLarge().Error())
			a = nil
		}
		if a != nil && standsForNull(a, at) {
			a = nil
		}
		if err := reader.Append(&values, a, at); err != nil {
			fail(row, err)
		}
	}
	return values
}
