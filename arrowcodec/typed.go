package arrowcodec

import (
	"cmp"
	"errors"
	"fmt"
	"hash/maphash"
	"slices"
	"strconv"
	"strings"

	"github.com/volley-inference/volley/internal/drift"
	"github.com/volley-inference/volley/internal/format/cells"
	"github.com/volley-inference/volley/internal/setting"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/tensors"
	"github.com/volley-inference/volley/internal/wire"
	"github.com/volley-inference/volley/model"
)

// The columns of a typed data frame are not encoded: each reaches the model as Arrow, in
// its own type. Only rows whose columns have the same types share a batch.

// typedInput is what is known of a column before it comes.
type typedInput struct {
	// wants is the type that the model or the user asks for, or zero.
	wants model.DataType
	// stated is the user's name for it, if it is the user who asks.
	stated string
	// guessed is what the first cells showed. The codec's lock guards it.
	guessed model.DataType
}

// typedSource is how one column is sent.
type typedSource struct {
	field *table.Field
	// fill has the one value that stands in for a null, if there is one.
	fill *table.Array
}

func isTyped(frame *model.DataFrame) bool { return frame != nil && frame.Typed }

// makeTyped keeps the declared type as a wish.
func (in *input) makeTyped() {
	in.typed = &typedInput{}
	if in.Type != model.Arrow {
		in.typed.wants = in.Type
	}
	in.Type = model.Arrow
}

func (t *typedInput) state(name string) error {
	if name == "" {
		return nil
	}
	t.stated = name
	t.wants = columnTypes[name]
	return checkTypeName(name)
}

func (r *rule) chooseTypedPolicy(settings Input) error {
	switch {
	case r.categories != nil:
		return errors.New("categories are for a model that wants codes, and this one takes the values themselves")
	case r.policy == NullsFill && settings.Fill == nil:
		return fmt.Errorf("the null policy fill needs a value: give %s", setting.Fill)
	case r.policy != NullsFill && settings.Fill != nil:
		return fmt.Errorf("a fill value has no use under the null policy %s; drop one of them", r.policy)
	case !slices.Contains([]NullPolicy{"", NullsNone, NullsNaN, NullsReject, NullsFill}, r.policy):
		return fmt.Errorf("the null policy %s does not suit a data frame; use none, nan, reject or fill", r.policy)
	}
	if r.frame.RejectsNulls && r.policy != NullsFill {
		r.policy = NullsReject
	}
	r.policy = cmp.Or(r.policy, NullsNone)
	if settings.Fill != nil {
		r.fillText = fmt.Sprint(settings.Fill)
	}
	return nil
}

// bindTyped settles the type in which a column is sent.
func (b *binder) bindTyped(s *source) error {
	wish := s.input.typed
	values := s.column.field.Decoded()
	takesText := wish.wants == 0 || tensors.IsText(wish.wants)
	s.converted = cells.Untyped(values) || cells.Quoted(values) && !takesText
	if values.Is(table.FromJSON) {
		b.bindJSONValues(s)
	} else if s.converted && wish.wants == 0 && wish.guessed == 0 {
		b.guessCells(s)
	}

	field := *table.Plain(s.column.field, false)
	switch {
	case s.converted:
		reader := s.cellReader()
		field = *reader.Field(0)
	case s.keepsCategories():
		field = *s.column.field
	}
	field.Name = s.input.Name
	field.Nullable = true
	field.Metadata = s.hints()
	s.typed = &typedSource{field: &field}
	b.group += fmt.Sprintf(" %s %t %v", field.Type(), field.Ordered, field.Metadata)
	if s.rule.policy != NullsFill {
		return nil
	}
	return s.parseFill()
}

// bindJSONValues goes by the type that the model or the user asks for. Without one, values are sent
// as they come, and nulls in the type of the last values.
func (b *binder) bindJSONValues(s *source) {
	wish, f := s.input.typed, s.column.field
	isNested := len(f.Children) > 0
	switch {
	case wish.wants != 0:
		s.converted = !isNested || wish.wants != model.JSON
	case f.Is(table.RawJSON):
		wish.guessed, _ = guessType(s.column, b.sample)
		s.converted = true
		b.isProvisional = true
	case f.Kind == table.Null:
		s.converted = wish.guessed != model.JSON
		b.isProvisional = b.isProvisional || wish.guessed == 0
	case f.Kind == table.Bool:
		wish.guessed = model.Bool
	case f.IsText():
		wish.guessed = model.Text
	case isNested:
		wish.guessed = model.JSON
	default:
		wish.guessed = model.Float64
	}
	s.isJSONValue = s.converted
}

func (b *binder) guessCells(s *source) {
	switch guessed, _ := guessType(s.column, b.sample); {
	case guessed != model.JSON:
		s.input.typed.guessed = guessed
		if guessed == model.Float64 {
			b.note("from a stream or a pipe, the CSV cells of column %q reach the model as floats; "+
				"for another type, give it one under %s", s.column.name, setting.Inputs)
		}
	case hasValue(s.column, b.sample):
		// pandas leaves JSON in a cell as text.
		s.input.typed.guessed = model.Text
	default:
		b.isProvisional = true
	}
}

// keepsCategories holds where the model may go by a categorical's codes, or by its order.
func (s *source) keepsCategories() bool {
	f := s.column.field
	isCategorical := f.Kind == table.Dictionary && len(f.Values.Children) == 0 && len(s.path) == 1
	changesValues := s.rule.standIns != nil || s.rule.policy == NullsFill
	return isCategorical && s.input.typed.wants == 0 && !changesValues
}

// hints tells the model what Arrow's types cannot.
func (s *source) hints() (metadata []table.KeyValue) {
	if stated := s.input.typed.stated; stated != "" {
		metadata = append(metadata, table.KeyValue{Key: wire.TypeKey, Value: stated})
	}
	for _, entry := range s.column.field.Metadata {
		isOwnType := entry.Key == wire.PandasTypeKey || strings.HasPrefix(entry.Key, "ARROW:extension:")
		if isOwnType && s.input.typed.wants == 0 && s.column.field.Decoded() == s.column.field {
			metadata = append(metadata, entry)
		}
	}
	switch {
	case !s.rule.isDefault:
		metadata = append(metadata, table.KeyValue{Key: wire.NullsKey, Value: string(s.rule.policy)})
	case cells.Untyped(s.leaf.Decoded()), s.column.field.Kind == table.Dictionary:
		// That is what pandas has in a gap of a CSV file, or of a categorical.
		metadata = append(metadata, table.KeyValue{Key: wire.NullsKey, Value: string(NullsNaN)})
	}
	return metadata
}

func (t *typedInput) cellWant() cells.Want {
	switch wants := cmp.Or(t.wants, t.guessed, model.Float64); {
	case wants == model.Bool:
		return cells.Booleans
	case tensors.IsText(wants):
		return cells.Texts
	case model.Int8 <= wants && wants <= model.Uint64:
		return cells.Integers
	}
	return cells.Floats
}

// adviceOnText is for a cell that is no number, in a column that only its other cells made one of numbers.
func (t *typedInput) adviceOnText() string {
	if t.wants != 0 && t.stated == "" {
		return ""
	}
	return fmt.Sprintf("the column is read as numbers; if it holds text, give it type: text under %s", setting.Inputs)
}

func (s *source) parseFill() error {
	field := s.typed.field
	reader := cells.Reader{Want: cells.Numbers}
	switch {
	case field.Kind == table.Null:
		reader.Want = cells.Anything
	case field.IsText():
		reader.Want = cells.Texts
	case field.Kind == table.Bool:
		reader.Want = cells.Booleans
	}
	parsed, _, err := reader.Parse(s.rule.fillText)
	if err == nil && field.Kind == table.Null {
		field.Kind = parsed.Field.Kind
		field.Width = parsed.Field.Width
		field.Signed = parsed.Field.Signed
	}
	var fill table.Array
	if err == nil {
		fill, err = castFill(parsed, field)
	}
	if err != nil {
		return fmt.Errorf("%s does not suit column %q: %w; give it for single columns, as in %s",
			setting.Fill, s.column.name, err, setting.Fill.For("COLUMN", "VALUE"))
	}
	s.typed.fill = &fill
	return nil
}

// castFill lets 0.1 be rounded for a column of 32 bits.
func castFill(parsed *table.Array, to *table.Field) (table.Array, error) {
	if parsed.Field.Kind == table.Float && to.Kind == table.Float && to.Width == 4 {
		fill := table.Array{}
		fill.Reset(to)
		fill.AppendFixed(model.NewTensor("", []float32{float32(parsed.Float(0))}).Data)
		return fill, nil
	}
	return drift.Cast(parsed, to)
}

// collect notes where the values of a batch are, which starts at row first.
func (s *source) collect(m *Message, batch *table.Batch, first int) {
	pieces := &m.tensors[s.input.index].pieces
	column := &batch.Columns[s.path[0]]
	isWhole := len(s.path) == 1 && s.rule.standIns == nil && s.typed.fill == nil
	if isWhole {
		pieces.Add(column, 0, batch.Rows)
	}
	if isWhole && column.Field.Decoded() == column.Field && s.rule.policy != NullsReject && m.failed == 0 {
		s.nulls.Add(int64(column.Nulls))
		return
	}
	for row := range batch.Rows {
		a, i := s.path.at(batch, row)
		if a != nil && s.rule.standsForNull(a, i) {
			m.standIns = count(m.standIns, s.column.name)
			a = nil
		}
		if a == nil && !m.hasFailed(first+row) {
			s.nulls.Add(1)
		}
		if a == nil && s.rule.policy == NullsReject {
			m.Fail(first+row, first+row+1, s.nullError.Error())
		}
		if a == nil {
			a, i = s.typed.fill, 0
		}
		if !isWhole {
			pieces.Add(a, i, i+1)
		}
	}
}

var dictionarySeed = maphash.MakeSeed()

// joinColumns makes one array of each column. Rows share a batch only if their categoricals
// have the same categories, as a row's code would else depend on the others.
func (m *Message) joinColumns() error {
	for _, s := range m.plan.sources {
		t := &m.tensors[s.input.index]
		column, err := m.join(&t.pieces, s.typed.field)
		if err != nil {
			return fmt.Errorf("%w: %w", table.ErrTooLarge, m.errTooLarge())
		}
		if s.typed.field.Kind == table.Dictionary {
			content := maphash.Bytes(dictionarySeed, column.Dictionary.AppendContent(nil))
			m.group += " " + strconv.FormatUint(content, 36)
		}
		t.pieces = table.Pieces{}
		t.column = &column
		t.rowBytes = 1 + column.RowsSize()/max(1, m.rows)
		t.field = s.typed.field
		m.size += column.RowsSize()
	}
	return nil
}

// join leaves a whole column as it is, unless it may grow as it is decoded.
func (m *Message) join(pieces *table.Pieces, f *table.Field) (table.Array, error) {
	whole := pieces.Whole()
	if whole != nil && whole.Field.Layout() == f.Layout() && len(f.Children) == 0 {
		return *whole, nil
	}
	return pieces.Join(f, m.codec.maxTensorBytes()-m.size)
}

// withOneDictionary lets the batches of a message be joined.
func (p *plan) withOneDictionary(batches []table.Batch) (_ []table.Batch, err error) {
	defer table.Catch(&err)
	for _, s := range p.sources {
		if len(batches) < 2 || s.typed.field.Kind != table.Dictionary {
			continue
		}
		var merger table.Merger
		batches = slices.Clone(batches)
		for i := range batches {
			columns := slices.Clone(batches[i].Columns)
			at := s.path[0]
			columns[at] = merger.Merge(table.Batch{Rows: batches[i].Rows, Columns: columns[at : at+1]}).Columns[0]
			batches[i].Columns = columns
		}
		merger.Finish()
	}
	return batches, nil
}

// openColumns finds those whose type only their values can tell. It gives the name of the
// input by that of the column.
func (c *Codec) openColumns(t *table.Table) map[string]string {
	open := map[string]string{}
	for _, s := range c.planFor(t).sources {
		if s.typed != nil && s.input.typed.wants == 0 && len(s.column.path) == 1 {
			open[s.column.name] = s.input.Name
		}
	}
	return open
}
