package arrowcodec

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/schema"
	"github.com/volley-inference/volley/internal/schema/cells"
	"github.com/volley-inference/volley/internal/schema/pick"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/wire"
	"github.com/volley-inference/volley/model"
)

// frameForm is the codec of a model that takes a data frame. Its columns are not encoded: each reaches the
// model as Arrow, in its own type. Only rows whose columns have the same types share a batch.
type frameForm struct {
	takes  model.Form
	config Config
	// columns is empty if the model gets each row's own.
	columns []*frameColumn
}

// frameColumn is what is known of a column before it comes.
type frameColumn struct {
	name string
	// wants is the type that the model or the user asks for. isStated says that it is the user.
	wants    schema.Type
	isStated bool
	policy   NullPolicy
	// isDefault says that the user has chosen no null policy.
	isDefault bool
	fill      string
	standIns  *standIns
	// categories are those that the model knows, if any. It may say more of them in feature.
	categories *categories
	feature    model.Feature
	unknown    UnknownPolicy
}

func (p *Plan) planFrame() (form, error) {
	f := &frameForm{takes: p.spec.Takes, config: p.config}
	specs := p.spec.Inputs
	if len(specs) == 0 {
		for _, name := range p.config.Features {
			specs = append(specs, model.TensorSpec{Name: name})
		}
	}
	if len(specs) == 0 {
		p.picks.TakesRest = true
		return f, f.checkSettings()
	}
	var names []string
	for _, spec := range specs {
		names = append(names, spec.Name)
	}
	inputs, err := byKnownNames(p.config, names)
	if err != nil {
		return nil, err
	}
	dealt, err := featureColumns(specs, p.config.Features)
	for i := 0; i < len(specs) && err == nil; i++ {
		var wanted feature
		wanted, err = f.addColumn(specs[i], inputs, dealt[i])
		if err != nil {
			return nil, fmt.Errorf("input %q: %w", specs[i].Name, err)
		}
		p.features = append(p.features, wanted)
	}
	return f, err
}

// checkSettings finds at the start what would fail each row that has the column.
func (f *frameForm) checkSettings() error {
	for _, name := range append(slices.Sorted(maps.Keys(f.config.Inputs)), "") {
		if _, err := f.newColumn(model.TensorSpec{}, inherit(f.config.Inputs[name], f.config.defaults())); err != nil {
			return fmt.Errorf("inputs: %s: %w", name, err)
		}
	}
	return nil
}

// addColumn takes the columns that Features has for the input.
func (f *frameForm) addColumn(spec model.TensorSpec, inputs map[string]Input, dealt []string) (feature, error) {
	settings := inherit(inputs[spec.Name], f.config.defaults())
	if settings.Columns != nil && (dealt == nil || dealt[0] == spec.Name) {
		dealt = settings.Columns
	}
	if len(dealt) > 1 {
		return feature{}, errors.New("it is one column of a data frame, and cannot be fed by several")
	}
	wanted := feature{Want: pick.Want{Name: columnOr(dealt, spec.Name)}, input: spec.Name}
	if wanted.Name != spec.Name {
		settings = withColumnSettings(settings, inputs[wanted.Name])
	}
	c, err := f.newColumn(spec, settings)
	if err != nil {
		return wanted, err
	}
	f.columns = append(f.columns, c)
	reader := f.reader(c, cells.Field("", cells.Spelling{}))
	wanted.Words = reader.Words()
	wanted.mayWiden = c.wants == schema.Number && !c.isStated && f.takes == model.Frame
	wanted.isCategorical = c.feature.Categorical
	wanted.categories = reader.Categories
	wanted.takesNumbers = c.wants == schema.Number
	if c.standIns != nil {
		wanted.standsForNull = c.standsForNull
	}
	if c.wants == schema.Unknown {
		wanted.typing = typingOf(f.takes)
	}
	if c.wants == schema.Number && c.standIns == nil {
		wanted.Number = reader
	}
	wanted.Absent, err = absentOf(settings, spec.Optional && dealt == nil)
	return wanted, err
}

func (f *frameForm) newColumn(spec model.TensorSpec, settings Input) (*frameColumn, error) {
	stated, err := schema.ParseType(settings.Type)
	policy := settings.Nulls
	switch {
	case err != nil:
		return nil, err
	case len(spec.Shape) > 0 || len(spec.Features) > 1:
		return nil, errors.New("a column of a data frame has no shape")
	case settings.Categories != nil:
		return nil, errors.New("categories are for a model that wants codes, and this one takes the values themselves")
	case settings.Constant != nil || settings.Pad != nil || settings.PadTo != nil || settings.Trim != nil:
		return nil, errors.New("constant, pad, pad_to and trim are for tensors, and this model takes a data frame")
	case policy == NullsFill && settings.Fill == nil:
		return nil, fmt.Errorf("the null policy fill needs a value: give %s", setting.Fill)
	case !slices.Contains([]NullPolicy{"", NullsNone, NullsNaN, NullsReject, NullsFill}, policy):
		return nil, fmt.Errorf("the null policy %s does not suit a data frame; use none, nan, reject or fill", policy)
	case policy != NullsFill && settings.Fill != nil:
		return nil, fmt.Errorf("a fill value has no use under the null policy %s; drop one of them", policy)
	case !slices.Contains([]UnknownPolicy{"", UnknownMissing, UnknownReject}, settings.Unknown):
		return nil, fmt.Errorf("%s is %q; use missing or reject", setting.Unknown, settings.Unknown)
	case f.takes == model.Prompt && policy != NullsFill:
		policy = NullsReject
	}
	c := &frameColumn{
		name:      spec.Name,
		wants:     cmp.Or(stated, schema.OfTensor(spec.Type)),
		isStated:  stated != schema.Unknown,
		policy:    cmp.Or(policy, NullsNone),
		isDefault: settings.Nulls == "",
		fill:      fmt.Sprint(settings.Fill),
		standIns:  newStandIns(settings.Missing),
		unknown:   settings.Unknown,
	}
	if len(spec.Features) == 0 {
		return c, nil
	}
	c.feature = spec.Features[0]
	if c.feature.RefusesNull && c.policy != NullsFill {
		c.policy = NullsReject
	}
	if c.unknown == "" && !c.feature.UnknownIsNull {
		c.unknown = UnknownReject
	}
	c.categories, err = newCategories(nil, &c.feature)
	return c, err
}

func (f *frameForm) declared() []*input { return nil }

// reader is for a column of cells or of RawJSON.
func (f *frameForm) reader(c *frameColumn, from *table.Field) *cells.Reader {
	reader := &cells.Reader{Want: schema.Text, Spelling: cells.SpellingOf(from), TakesAnyText: true}
	if c.wants <= schema.Number {
		reader.Want = cmp.Or(c.wants, schema.Number)
	}
	// Where no null is taken, a cell that says None is a word.
	reader.AsPandas = cells.Untyped(from) && f.takes != model.Prompt
	if c.categories != nil {
		reader.Categories = c.categories.codes
	}
	if c.isStated {
		reader.Advice = fmt.Sprintf("the column is read as numbers; if it holds text, give it type: text under %s",
			setting.Inputs)
	}
	return reader
}

// frameEncoder is how columns of certain types are sent.
type frameEncoder struct {
	sources []*frameSource
	types   string
}

// frameSource is how one of them is sent.
type frameSource struct {
	*frameColumn
	// at is its place among the picked columns, which have it as from.
	at       int
	from, to *table.Field
	// reader is nil unless it has to be converted.
	reader *cells.Reader
	// fillValue stands in for a null, if there is one.
	fillValue *table.Array
}

func (f *frameForm) bind(fields []*table.Field) (_ encoder, problems []error) {
	e := &frameEncoder{}
	for at, from := range fields {
		if from == nil {
			continue
		}
		s, err := f.newSource(at, from)
		if err != nil {
			problems = append(problems, err)
			continue
		}
		e.sources = append(e.sources, s)
		e.types += fmt.Sprintf(" %q %s %t %v", s.name, s.to.Type(), s.to.Ordered, s.to.Metadata)
	}
	if len(e.sources) == 0 && len(problems) == 0 {
		problems = append(problems, errNoInput)
	}
	return e, problems
}

func (f *frameForm) newSource(at int, from *table.Field) (s *frameSource, err error) {
	s = &frameSource{at: at, from: from}
	if at < len(f.columns) {
		s.frameColumn = f.columns[at]
	} else {
		settings := inherit(f.config.settingsOf(from.Name), f.config.defaults())
		s.frameColumn, err = f.newColumn(model.TensorSpec{Name: from.Name}, settings)
	}
	if err != nil {
		return nil, err
	}
	to := *table.Plain(from, false)
	values := from.Decoded()
	isJSON := values.Is(table.RawJSON) && (s.wants == schema.Unknown || s.wants == schema.JSON)
	isSpelt := isNumeric(values) && s.wants == schema.Text
	takesText := s.wants == schema.Unknown || s.wants > schema.Number
	switch {
	case isJSON:
	case cells.Untyped(values), values.Is(table.RawJSON), from.IsText() && !takesText, isSpelt:
		s.reader = f.reader(s.frameColumn, values)
		to = *s.reader.Field(0)
	case from.Kind == table.Null && s.policy == NullsFill:
		to = *(&cells.Reader{Want: cmp.Or(s.wants, cells.Guess([]byte(s.fill)))}).Field(0)
	case from.Kind == table.Null:
		// pandas takes a column of nothing but gaps for floats.
		to = *f.reader(s.frameColumn, values).Field(0)
	case s.keepsCategories():
		to = *from
	}
	to.Name = s.name
	to.Nullable = true
	to.Metadata = s.hints(&to, isJSON)
	s.to = &to
	if s.policy == NullsFill {
		err = s.parseFill(isJSON)
	}
	return s, err
}

// keepsCategories holds where the model may go by a categorical's codes, or by its order.
func (s *frameSource) keepsCategories() bool {
	isCategorical := s.from.Kind == table.Dictionary && len(s.from.Values.Children) == 0
	changesValues := s.standIns != nil || s.policy == NullsFill || s.unknown == UnknownMissing
	return isCategorical && s.wants == schema.Unknown && !changesValues
}

// hints tells the model what Arrow's types cannot.
func (s *frameSource) hints(to *table.Field, isJSON bool) (metadata []table.KeyValue) {
	add := func(key, value string) { metadata = append(metadata, table.KeyValue{Key: key, Value: value}) }
	switch {
	case isJSON:
		add(wire.TypeKey, schema.JSON.String())
	case s.isStated:
		add(wire.TypeKey, s.wants.String())
	case s.wants == schema.Unknown && s.from.Decoded() == s.from:
		for _, entry := range s.from.Metadata {
			if entry.Key == wire.PandasTypeKey || strings.HasPrefix(entry.Key, "ARROW:extension:") {
				add(entry.Key, entry.Value)
			}
		}
	}
	if zone := s.from.Meta(wire.Int96Key); zone != "" {
		add(wire.Int96Key, zone)
	}
	isRead := s.reader != nil && (s.reader.Want == schema.Text || to.Kind == table.Bool && s.reader.AsPandas)
	switch {
	case !s.isDefault:
		add(wire.NullsKey, string(s.policy))
	case isRead && s.from.Decoded().Is(table.RawJSON):
		add(wire.NullsKey, schema.JSON.String())
	case isRead, s.from.Kind == table.Dictionary, s.from.Kind == table.Null:
		// That is what pandas has in a gap of a text file, or of a categorical.
		add(wire.NullsKey, string(NullsNaN))
	}
	return metadata
}

func (s *frameSource) parseFill(isJSON bool) error {
	reader := cells.Reader{Want: schema.Exact}
	if own := schema.TypeOf(s.to); own == schema.Boolean {
		reader.Want = own
	} else if s.to.IsText() {
		reader.Want = schema.Text
	}
	text := s.fill
	if isJSON && !json.Valid([]byte(text)) {
		text = string(table.AppendJSONString(nil, []byte(text)))
	}
	parsed, _, err := reader.Parse(text)
	var fill table.Array
	switch {
	case err != nil:
	case parsed.Field.Kind == table.Float && s.to.Kind == table.Float && s.to.Width == 4:
		// 0.1 may be rounded for a column of 32 bits.
		fill.Reset(s.to)
		fill.AppendFixed(model.NewTensor("", []float32{float32(parsed.Float(0))}).Data)
	default:
		fill, err = schema.Cast(parsed, s.to)
	}
	if err != nil {
		return fmt.Errorf("%s does not suit column %q: %w; give it for single columns, as in %s",
			setting.Fill, s.from.Name, err, setting.Fill.For("COLUMN", "VALUE"))
	}
	s.fillValue = &fill
	return nil
}
