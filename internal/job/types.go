package job

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"strconv"

	"github.com/volley-inference/volley/arrowcodec"
	"github.com/volley-inference/volley/internal/files"
	"github.com/volley-inference/volley/internal/format"
	"github.com/volley-inference/volley/internal/format/cells"
	"github.com/volley-inference/volley/internal/setting"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/tablecodec"
	"github.com/volley-inference/volley/internal/wire"
	"github.com/volley-inference/volley/model"
)

// pandas gives a column one type by all of its values: integers become floats if a single one
// is missing. So where a typed data frame's model does not tell a type, a job reads the column
// first, and only as far as it could still change.

// typingRows is fixed, so that no type depends on the size of a batch.
const typingRows = 4096

// The types, as arrowcodec.Input names them.
const (
	asInteger, asNumber, asText  = "integer", "number", "text"
	asBoolean, asNullableBoolean = "boolean", "nullable_boolean"
)

// withGaps has the types that change once a value is missing.
var withGaps = map[string]string{asInteger: asNumber, asBoolean: asNullableBoolean}

// typing is what the rows so far show of one input.
type typing struct {
	// kind is empty while all values are missing.
	kind    string
	hasGaps bool
	// takesGaps says that a missing value changes no type.
	takesGaps bool
	// isOwn says that all files so far have the column in a type that needs no change.
	isOwn bool
	// padded is a cell such as 007.
	padded string
}

func (t *typing) isSettled() bool { return t.kind != "" && withGaps[t.kind] == "" }

// withTypes returns the settings with a type for each column that the files decide.
func (s *survey) withTypes(ctx context.Context, config Config) (arrowcodec.Config, error) {
	columns := config.Pipeline.Columns
	if s.codec == nil || hasPipe(config.Sources) {
		return columns, nil
	}
	if frame := config.Pipeline.Model.Spec().DataFrame; frame == nil || !frame.Typed {
		return columns, nil
	}
	byInput := map[string]*typing{}
	for _, source := range config.Sources {
		if err := s.findTypes(ctx, source, config.Read, byInput); err != nil {
			return columns, err
		}
	}
	inputs := map[string]arrowcodec.Input{}
	maps.Copy(inputs, columns.Inputs)
	for name, t := range byInput {
		if t.isOwn || t.kind == "" {
			continue
		}
		if t.padded != "" && t.kind != asText {
			config.Log.Warn(fmt.Sprintf("a column is read as numbers, as read_csv would, and loses its leading zeros; "+
				"if the model was trained on text, give it type: text under %s", setting.Inputs),
				"column", name, "cell", t.padded)
		}
		key := keyOf(inputs, name)
		input := inputs[key]
		input.Type = t.kind
		inputs[key] = input
	}
	columns.Inputs = inputs
	return columns, nil
}

// keyOf is the name as the user has spelt it, if the input has settings.
func keyOf(inputs map[string]arrowcodec.Input, name string) string {
	if _, isExact := inputs[name]; isExact {
		return name
	}
	for key, input := range inputs {
		if table.FoldName(key) == table.FoldName(name) && input.Type == "" {
			return key
		}
	}
	return name
}

func (s *survey) findTypes(
	ctx context.Context, source files.Source, options format.ReadOptions, byInput map[string]*typing,
) error {
	options.Rows = typingRows
	options.Log = nil
	var inputOf map[string]string
	isOpen := func(f *table.Field) bool {
		mayChange := cells.Untyped(f) || f.Kind == table.Int || f.Kind == table.Float || f.Kind == table.Bool
		hasOwnType := f.Meta(wire.PandasTypeKey) != "" || f.Meta("ARROW:extension:name") != ""
		return inputOf[f.Name] != "" && mayChange && !hasOwnType
	}
	options.UseOf = func(all []*table.Field) func(*table.Field) table.Use {
		inputOf = tablecodec.OpenColumns(s.codec, table.New(all, nil))
		return func(f *table.Field) (unused table.Use) {
			if isOpen(f) {
				return table.Whole
			}
			return unused
		}
	}
	reader, err := format.Open(source, options)
	if err != nil {
		return err
	}
	defer reader.Close()
	if inputOf == nil {
		inputOf = tablecodec.OpenColumns(s.codec, reader.Table())
	}

	open := map[int]*typing{}
	for at, f := range reader.Fields {
		if name := inputOf[f.Name]; isOpen(f) {
			byInput[name] = cmp.Or(byInput[name], &typing{isOwn: true, takesGaps: s.isServed})
			byInput[name].isOwn = byInput[name].isOwn && !cells.Untyped(f)
			open[at] = byInput[name]
		}
	}
	return readUntilSettled(ctx, reader, open)
}

func readUntilSettled(ctx context.Context, reader *format.Reader, open map[int]*typing) error {
	for ctx.Err() == nil {
		maps.DeleteFunc(open, func(_ int, t *typing) bool { return t.isSettled() })
		if len(open) == 0 {
			return nil
		}
		chunk, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		for at, t := range open {
			t.note(&chunk.Columns[at])
		}
	}
	return ctx.Err()
}

func (t *typing) note(column *table.Array) {
	switch column.Field.Kind {
	case table.Int:
		t.kind = cmp.Or(t.kind, asInteger)
		t.hasGaps = t.hasGaps || column.Nulls > 0
	case table.Bool:
		t.kind = cmp.Or(t.kind, asBoolean)
		t.hasGaps = t.hasGaps || column.Nulls > 0
	case table.Float:
		t.kind = asNumber
	default:
		t.noteCells(column)
	}
	if changed := withGaps[t.kind]; changed != "" && t.hasGaps && !t.takesGaps {
		t.kind = changed
		t.isOwn = false
	}
}

// noteCells takes no notice of a few cells of another kind, which will fail their own rows.
func (t *typing) noteCells(column *table.Array) {
	present := func(yield func([]byte) bool) {
		for row := range column.Len {
			a, i := column.At(row)
			if a == nil || cells.IsMissingNumber(a.Bytes(i)) {
				t.hasGaps = true
			} else if !yield(bytes.TrimSpace(a.Bytes(i))) {
				return
			}
		}
	}
	for cell := range present {
		if t.kind == "" {
			t.kind = kindsOfCells[cells.GuessColumn(present)]
		}
		if t.isSettled() {
			return
		}
		if t.kind == asBoolean {
			continue
		}
		_, err := strconv.ParseInt(string(cell), 10, 64)
		if err != nil && cells.Guess(cell) == model.Float64 {
			t.kind = asNumber
		}
		if err == nil && len(cell) > 1 && cell[0] == '0' && t.padded == "" {
			t.padded = string(cell)
		}
	}
}

// kindsOfCells takes numbers for integers until one is not. pandas leaves JSON as text.
var kindsOfCells = map[model.DataType]string{
	model.Float64: asInteger, model.Bool: asBoolean, model.Text: asText, model.JSON: asText,
}
