package arrowcodec

import (
	"fmt"
	"hash/maphash"
	"strconv"

	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/lexicon"
)

func (e *frameEncoder) group() string { return e.types }

var dictionarySeed = maphash.MakeSeed()

// encode lets rows share a batch only if their categoricals have the same categories, as a row's code
// would else depend on the others.
func (e *frameEncoder) encode(p *part, batch table.Batch) error {
	p.frame = p.frame[:0]
	size := 0
	for _, s := range e.sources {
		column, err := s.values(p, &batch.Columns[s.at])
		if err != nil {
			return p.message.errTooLarge()
		}
		if s.to.Kind == table.Dictionary {
			content := maphash.Bytes(dictionarySeed, column.Dictionary.AppendContent(nil))
			p.group += " " + strconv.FormatUint(content, 36)
		}
		p.frame = append(p.frame, column)
		size += column.RowsSize()
	}
	p.rowBytes = len(e.sources) + size/max(1, p.rows)
	p.message.size += size
	return nil
}

// values gives the column its type and its null policy. It leaves it as it is where it can.
func (s *frameSource) values(p *part, column *table.Array) (*table.Array, error) {
	if s.reader != nil {
		fail := func(row int, err error) { p.fail(row, fmt.Sprintf("column %s: %v", errtext.Quote(s.from.Name), err)) }
		column = new(p.convert(column, s.reader.Field(0), s.reader, s.standsForNull, fail))
	}
	unknown := s.findUnknown(p, column)
	isAsItIs := s.standIns == nil && s.fillValue == nil && unknown == nil
	isPlain := column.Field.Decoded() == column.Field
	var pieces table.Pieces
	if isAsItIs && isPlain && s.policy != NullsReject && p.message.failed == 0 {
		p.countNulls(s.at, column.Nulls+countNaN(column, 0, p.rows))
	} else {
		for row := range p.rows {
			a, i := column.At(row)
			if a == nil || isNaN(a, i) || s.standsForNull(a, i) || unknown != nil && unknown[row] {
				s.noteNull(p, row)
				a, i = s.fillValue, 0
			}
			if !isAsItIs {
				pieces.Add(a, i, i+1)
			}
		}
	}
	if isAsItIs && column.Field.Layout() == s.to.Layout() && len(s.to.Children) == 0 {
		return column, nil
	}
	if isAsItIs {
		pieces.Add(column, 0, p.rows)
	}
	joined, err := pieces.Join(s.to, p.message.codec.maxTensorBytes()-p.message.size)
	return &joined, err
}

// standsForNull never holds for one of the model's categories.
func (c *frameColumn) standsForNull(a *table.Array, i int) bool {
	return c.standIns.has(a, i, false) && (c.categories == nil || !c.isKnown(a, i))
}

func (c *frameColumn) isKnown(a *table.Array, i int) bool {
	_, isKnown := c.categories.codeOf(a, i)
	return isKnown
}

// findUnknown counts the values that are none of the model's categories, and fails their rows if it has
// to. It marks those that are to be nulls, and is nil if there is none.
func (s *frameSource) findUnknown(p *part, column *table.Array) (asNulls []bool) {
	values := column.Field.Decoded()
	if !s.feature.Categorical || !values.IsText() && !isNumeric(values) {
		return nil
	}
	var codes []int32
	if values.IsText() {
		p.found = table.Resize(p.found, p.rows)
		codes = p.found
		s.categories.texts.Find(codes, column, 0)
	}
	for row := range p.rows {
		if codes != nil && codes[row] != lexicon.Unknown {
			continue
		}
		a, i := column.At(row)
		if a == nil || s.isKnown(a, i) || isNaN(a, i) || s.standsForNull(a, i) || p.hasFailed(row) {
			continue
		}
		p.countUnknown(s.at)
		switch s.unknown {
		case UnknownReject:
			p.fail(row, fmt.Sprintf("column %s: %s is not one of the model's categories (%s); %s makes it a null",
				errtext.Quote(s.from.Name), quoteValue(a, i), errtext.List(s.categories.names),
				setting.Unknown.With(string(UnknownMissing))))
		case UnknownMissing:
			if asNulls == nil {
				asNulls = make([]bool, p.rows)
			}
			asNulls[row] = true
		}
	}
	return asNulls
}

func (s *frameSource) noteNull(p *part, row int) {
	if p.hasFailed(row) {
		return
	}
	p.countNulls(s.at, 1)
	if s.policy == NullsReject {
		p.fail(row, fmt.Sprintf("column %s has a null, and input %q takes none; to stand in for it, give %s",
			errtext.Quote(s.from.Name), s.name, setting.Fill.For(s.name, "VALUE")))
	}
}

func (e *frameEncoder) measure(p *part, _ int, shapes []byte) (size int, _ []byte, isAlike bool) {
	return p.rowBytes, shapes, true
}

// add only notes where the rows are. The Batch copies them when it is asked for its tensors.
func (e *frameEncoder) add(b *Batch, p *part, from, to int) {
	if b.rows == 0 {
		b.columns = table.Resize(b.columns, len(e.sources))
		b.tensors = table.Resize(b.tensors, len(e.sources))
	}
	for i, s := range e.sources {
		b.columns[i].field = s.to
		b.columns[i].pieces.Add(p.frame[i], from, to)
	}
}
