package arrowcodec

import (
	"bytes"
	"math"
	"regexp"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/volley-inference/volley/internal/format/jsonl"
	"github.com/volley-inference/volley/internal/schema/cells"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/number"
	"github.com/volley-inference/volley/internal/table/result"
)

// maxTextBytes is as much of a text as tells categories apart.
const maxTextBytes = 200

// Features implements result.Given.
func (m *Message) Features(rows []int) (all []result.Feature) {
	first := 0
	for i := range m.picked {
		var own []int
		for ; len(rows) > 0 && rows[0] < first+m.picked[i].Rows; rows = rows[1:] {
			own = append(own, rows[0]-first)
		}
		if len(own) > 0 {
			all = m.codec.appendGiven(all, m.picked[i].Features, own)
		}
		first += m.picked[i].Rows
	}
	return all
}

// appendGiven takes the picked columns: the features, the list that may stand in for them, and the rest.
func (p *Plan) appendGiven(all []result.Feature, columns []table.Array, rows []int) []result.Feature {
	named := make([]given, len(p.features))
	numbers := make([]float64, len(named)*len(rows))
	for w := range named {
		f := &p.features[w]
		room := numbers[w*len(rows):][:0:len(rows)]
		named[w] = given{result.Feature{Name: f.Name, IsCategorical: f.isCategorical, Numbers: room}, f}
	}
	// One more is for the score.
	all = slices.Grow(all, len(columns)+1)
	list := &columns[len(named)]
	rowsByName := slices.DeleteFunc(slices.Clone(rows), func(row int) bool {
		return list.Field != nil && addList(named, list, row)
	})
	for w := range named {
		named[w].addRows(&columns[w], rowsByName)
		all = append(all, named[w].Feature)
	}
	for _, column := range columns[len(named)+1:] {
		all = appendUnnamed(all, &column, rows)
	}
	return all
}

// appendUnnamed takes a column that the plan does not name.
func appendUnnamed(all []result.Feature, column *table.Array, rows []int) []result.Feature {
	if column.Field == nil {
		return all
	}
	if !column.Field.Is(table.Objects) {
		g := given{Feature: result.Feature{Name: column.Field.Name}, feature: &feature{}}
		g.addRows(column, rows)
		return append(all, g.Feature)
	}
	var object jsonl.Row
	for _, row := range rows {
		object.Scan(column.Bytes(row))
		for _, member := range object.Members {
			g := given{Feature: result.Feature{Name: string(member.Key)}, feature: &feature{}}
			g.addJSON(gjson.ParseBytes(member.Value))
			all = append(all, g.Feature)
		}
	}
	return all
}

// addList reports whether the row has a list. Only a flat one with a value for each feature tells of them.
func addList(features []given, list *table.Array, row int) bool {
	a, i := list.At(row)
	switch {
	case a == nil:
		return false
	case a.Field.IsList():
		from, to := a.Items(i)
		for w := 0; to-from == len(features) && w < len(features); w++ {
			features[w].add(a.Children[0].At(from + w))
		}
	case a.Field.IsText():
		items := gjson.ParseBytes(a.Bytes(i)).Array()
		for w := 0; len(items) == len(features) && w < len(features); w++ {
			features[w].addJSON(items[w])
		}
	}
	return true
}

// given gathers the values of one feature.
type given struct {
	result.Feature
	feature *feature
}

func (g *given) addRows(column *table.Array, rows []int) {
	if column.Field == nil {
		g.Nulls += len(rows)
		return
	}
	// The commonest columns are spared a look at their type for each row.
	isAsItIs := g.feature.standsForNull == nil
	areFloats, areCells := isAsItIs && column.Field.Kind == table.Float, isAsItIs && cells.Untyped(column.Field)
	spelling := cells.SpellingOf(column.Field)
	for _, row := range rows {
		switch {
		case areFloats && column.Marked(row):
			g.addNumber(column.Float(row))
		case areCells && column.Marked(row):
			g.addCell(column.Bytes(row), spelling)
		default:
			g.add(column.At(row))
		}
	}
}

// add takes a nil array for a null.
func (g *given) add(a *table.Array, i int) {
	if a == nil || g.feature.standsForNull != nil && g.feature.standsForNull(a, i) {
		g.Nulls++
		return
	}
	switch value, isNumber := number.At(a, i); {
	case isNumber:
		g.addNumber(value.Float64())
	case a.Field.Is(table.RawJSON):
		g.addJSON(gjson.ParseBytes(a.Bytes(i)))
	case cells.Untyped(a.Field), a.Field.IsText() && g.feature.takesNumbers:
		g.addCell(a.Bytes(i), cells.SpellingOf(a.Field))
	case a.Field.IsText():
		g.addText(a.Bytes(i))
	default:
		g.Others++
	}
}

func (g *given) addCell(cell []byte, spelling cells.Spelling) {
	if trimmed := bytes.TrimSpace(cell); g.isCategory(trimmed) && !g.isCategory(cell) {
		cell = trimmed
	}
	if g.isCode(cell) {
		g.addText(cell)
		return
	}
	hasPoint := spelling.Decimal == cells.Point || spelling.Decimal == ""
	if value, isPlain := number.ParsePlain(cell); isPlain && hasPoint {
		g.addNumber(value)
		return
	}
	if cells.IsGap(cell, g.feature.Words) {
		g.Nulls++
		return
	}
	plain, _ := cells.Number(cell, spelling.Decimal)
	switch value, isNumber := number.Parse(plain); {
	case isNumber:
		g.addNumber(value.Float64())
	case spelling.HasLetters:
		g.addNumber(number.Bool(string(cell) == "t").Float64())
	default:
		g.addText(cell)
	}
}

func (g *given) addJSON(value gjson.Result) {
	switch value.Type {
	case gjson.Null:
		g.Nulls++
	case gjson.String:
		if g.feature.takesNumbers {
			g.addCell([]byte(value.Str), cells.Spelling{})
		} else {
			g.addText([]byte(value.Str))
		}
	case gjson.JSON:
		g.Others++
	default:
		g.addNumber(value.Float())
	}
}

func (g *given) isCategory(text []byte) bool {
	_, isKnown := g.feature.categories[string(text)]
	return isKnown
}

// isCode holds for a text such as 007, which is another category than 7.
func (g *given) isCode(text []byte) bool {
	return !g.feature.takesNumbers && cells.HasLeadingZero(text)
}

var startsWithDate = regexp.MustCompile(`^\d{4}-\d\d-\d\d($|[T ]\d)`)

func (g *given) addText(text []byte) {
	switch value, isNumber := number.Parse(text); {
	case isNumber && !g.isCode(text):
		g.addNumber(value.Float64())
	case !g.IsCategorical && startsWithDate.Match(text):
		g.Others++
	default:
		g.Texts = append(g.Texts, string(text[:min(len(text), maxTextBytes)]))
	}
}

func (g *given) addNumber(value float64) {
	if math.IsNaN(value) || g.feature.standsForNull != nil && g.feature.standsForNull(arrayOf(value), 0) {
		g.Nulls++
		return
	}
	g.Numbers = append(g.Numbers, value)
}

func arrayOf(value float64) *table.Array {
	a := &table.Array{Field: table.NewNumber("", table.Float, 8)}
	a.AppendWord(math.Float64bits(value))
	return a
}
