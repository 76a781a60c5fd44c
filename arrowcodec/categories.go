package arrowcodec

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/lexicon"
	"github.com/volley-inference/volley/internal/table/number"
	"github.com/volley-inference/volley/model"
)

// categories are those of one feature.
type categories struct {
	names []string
	codes map[string]int
	texts *lexicon.Lexicon
	// byValue is nil unless they are numbers, which match however they are spelt.
	byValue map[number.Number]int
	// areNumbers says that the model itself has them as numbers.
	areNumbers bool
}

// newCategories takes a list from the user for numbers if it can be.
func newCategories(listed []string, feature *model.Feature) (*categories, error) {
	c := &categories{names: listed, codes: map[string]int{}}
	if listed == nil && feature != nil {
		c.names = feature.Categories
		c.areNumbers = feature.NumericCategories
	}
	if len(c.names) == 0 {
		return nil, nil
	}
	for code, name := range c.names {
		if _, isRepeated := c.codes[name]; isRepeated {
			return nil, fmt.Errorf("category %q is listed twice", name)
		}
		c.codes[name] = code
	}
	c.texts = lexicon.New(c.codes)
	if c.areNumbers || listed != nil {
		c.byValue = codesByValue(c.names)
	}
	return c, nil
}

// codesByValue is nil unless the names are different numbers.
func codesByValue(names []string) map[number.Number]int {
	codes := map[number.Number]int{}
	for code, name := range names {
		value, isNumber := number.Parse([]byte(name))
		if _, isRepeated := codes[value.Canonical()]; isRepeated || !isNumber || value.IsNaN() {
			return nil
		}
		codes[value.Canonical()] = code
	}
	for code, name := range names {
		// A category of 32 bits is stored as 0.10000000149011612, and written to a file as 0.1.
		value, _ := strconv.ParseFloat(name, 64)
		short, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', -1, 32), 64)
		spelling := number.Float(short).Canonical()
		if _, isTaken := codes[spelling]; !isTaken && spelling.IsFloat && float64(float32(value)) == value {
			codes[spelling] = code
		}
	}
	return codes
}

// codeOf takes a text or a number.
func (c *categories) codeOf(a *table.Array, i int) (code int, isKnown bool) {
	value, isNumber := number.At(a, i)
	if !isNumber {
		code, isKnown = c.codes[string(a.Bytes(i))]
		if isKnown || c.byValue == nil {
			return code, isKnown
		}
		value, isNumber = number.Parse(a.Bytes(i))
	}
	if c.byValue != nil {
		code, isKnown = c.byValue[value.Canonical()]
		return code, isKnown && isNumber
	}
	var digits [24]byte
	code, isKnown = c.codes[string(value.Canonical().AppendText(digits[:0]))]
	return code, isKnown
}

// errUnknown is a value that is none of the model's categories.
var errUnknown = errors.New("it is not one of the model's categories")

func (r *rule) storeCategory(a *table.Array, i int, dst []byte) error {
	code, isKnown := r.categories.codeOf(a, i)
	if !isKnown {
		return r.whyUnknown(a, i)
	}
	if !number.Int(int64(code)).Store(r.dataType, dst) {
		return fmt.Errorf("the code of %s does not fit the model's %s", quoteValue(a, i), r.dataType)
	}
	return nil
}

// whyUnknown is errUnknown, unless the value shows that the column is not what the model has.
func (r *rule) whyUnknown(a *table.Array, i int) error {
	value, isNumber := number.Parse(table.AppendText(nil, a, i))
	whole, isWhole := value.Whole()
	isCode := isNumber && isWhole && !whole.Negative && whole.Magnitude < uint64(len(r.categories.names))
	isText := !isNumber && r.categories.areNumbers
	switch {
	case r.unknownIsChosen && r.unknownIsNull:
	case r.doubt != "" && (isCode || isText):
		return fmt.Errorf("%s is not one of its categories, and %s", quoteValue(a, i), r.doubt)
	case isText:
		return fmt.Errorf("%s is not a number, as its categories are (%s)",
			quoteValue(a, i), errtext.List(r.categories.names))
	}
	return errUnknown
}

func quoteValue(a *table.Array, i int) string { return errtext.Quote(table.AppendText(nil, a, i)) }

// putUnknown counts an unknown category, and makes it a null or fails its row.
func (s *source) putUnknown(p *part, a *table.Array, i, at int) error {
	r := s.rule
	p.countUnknown(s.want)
	if r.unknownIsNull && r.policy != NullsReject {
		if c := p.message.codec; c.counts[s.want].unknown.Load() == 1 {
			c.log.Warn("a value that is not one of the model's categories counts as missing; "+
				"later ones in this column are counted, and not logged",
				"column", s.field.Name, "value", quoteValue(a, i))
		}
		return s.putNulls(p, at, 1)
	}
	advice := ""
	if r.policy != NullsReject {
		advice = fmt.Sprintf("; %s scores such a value as missing", setting.Unknown.With(string(UnknownMissing)))
	}
	if r.categories == nil {
		return fmt.Errorf("%s is no category; send a null for a missing one%s", table.AppendText(nil, a, i), advice)
	}
	return fmt.Errorf("%s is not one of the model's categories (%s)%s",
		quoteValue(a, i), errtext.List(r.categories.names), advice)
}

func noCategories() string {
	return fmt.Sprintf("the model does not store its categories: "+
		"list them in training order as categories under %s, or send their codes", setting.Inputs)
}
