package arrowcodec

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/schema"
	"github.com/volley-inference/volley/internal/schema/cells"
	"github.com/volley-inference/volley/internal/schema/pick"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/tensors"
	"github.com/volley-inference/volley/model"
)

// tensorForm is the codec of a model that takes tensors.
type tensorForm struct {
	inputs []*input
	// list is the place of the picked column that may stand in for all the others.
	list int
}

func (p *Plan) planTensors() (form, error) {
	inputs, err := resolveInputs(p.spec.Inputs, p.spec.DataFrame, p.config)
	if err != nil {
		return nil, err
	}
	f := newTensorForm(inputs)
	for _, in := range inputs {
		for i := range in.slots {
			p.features = append(p.features, in.feature(&in.slots[i]))
		}
		if in.whole != nil && (in.variable || in.width > 1 || len(in.Shape) > 0) {
			p.picks.List = &pick.List{Name: in.Name, Fits: in.isFitBy}
		}
	}
	return f, nil
}

// newTensorForm numbers the slots.
func newTensorForm(inputs []*input) *tensorForm {
	f := &tensorForm{inputs: inputs}
	for _, in := range inputs {
		for i := range in.slots {
			in.slots[i].want = f.list
			f.list++
		}
	}
	for _, in := range inputs {
		if in.whole != nil {
			in.whole.want = f.list
		}
	}
	return f
}

func (in *input) feature(s *slot) feature {
	r := s.rule
	reader := r.cellReader()
	f := feature{Want: pick.Want{Name: s.column, Absent: r.absent}, input: in.Name, isCategorical: r.categorical}
	f.hasCategories = r.categories != nil
	f.categories = reader.Categories
	f.takesNumbers = reader.Want == schema.Number || reader.Want == schema.Exact
	if r.standIns != nil {
		f.standsForNull = r.standsForNull
	}
	reader.AsPandas = r.frame != nil || f.hasCategories
	f.Words = reader.Words()
	takesOneValue := s.feature != nil || len(in.Shape) == 0
	switch {
	case takesOneValue && reader.Want == schema.Number && r.standIns == nil:
		f.Number = &reader
	case takesOneValue || in.Type == model.JSON:
	case len(in.slots) > 1 && !in.Sparse, in.width == 1:
		f.typing = ownIfNested
	default:
		f.typing = ownIfObject
	}
	if s.ofTensor {
		f.Advice = fmt.Sprintf(", which is %s %v; name its columns in order with %s A,B "+
			"or with inputs: {%s: {columns: [A, B]}} in the config", in.Type, in.Shape, setting.Features, in.Name)
	}
	if s.ofTensor && in.Image != nil && !tensors.IsText(in.Type) {
		f.Advice += fmt.Sprintf("; images come from a binary column, or from paths with %s",
			setting.Files.With("COLUMN=FOLDER"))
	}
	return f
}

// isFitBy holds for a list that could be the whole input.
func (in *input) isFitBy(f *table.Field) bool {
	if in.takesFileFrom(f) {
		return true
	}
	s := newSource(in, in.whole, f)
	holdsWords := s.leaf.IsText() && !tensors.IsText(in.Type) && !cells.Quoted(s.leaf) && !cells.Untyped(s.leaf)
	return s.isListLike() && !holdsWords && len(arrange(in, []*source{s})) == 0
}

func (f *tensorForm) declared() []*input { return f.inputs }

// tensorEncoder is how columns of certain types become tensors.
type tensorEncoder struct {
	// inputs are those that are sent, of so many in all. leftOut tells which they are.
	inputs  []*input
	count   int
	leftOut string
	sources []*source
	// conversions come before the sources are encoded.
	conversions []conversion
	// images are the places of the columns that are sent as files.
	images []int
}

func (f *tensorForm) bind(fields []*table.Field) (_ encoder, problems []error) {
	e := &tensorEncoder{count: len(f.inputs)}
	for _, in := range f.inputs {
		sources := in.sourcesAmong(fields)
		switch {
		case len(sources) == 0 && len(in.slots) > 0:
			e.leftOut += fmt.Sprint("-", in.index)
			continue
		case len(sources) < len(in.slots) && sources[0].slot != in.whole:
			problems = append(problems, fmt.Errorf("optional input %q has only some of its columns; send all, or none",
				in.Name))
		case in.decodes(sources):
			var err error
			if in, sources[0], err = in.asFiles(sources[0]); err != nil {
				problems = append(problems, err)
			}
			e.images = append(e.images, sources[0].want)
			e.leftOut += fmt.Sprint(" file", in.index)
		case len(sources) > 0:
			problems = append(problems, arrange(in, sources)...)
		}
		e.inputs = append(e.inputs, in)
		e.sources = append(e.sources, sources...)
	}
	if len(e.sources) == 0 {
		problems = append(problems, errNoInput)
	}
	e.planConversions(len(fields))
	e.findPlainFloats()
	return e, problems
}

var errNoInput = errors.New("the row has no column for any input of the model")

func (in *input) sourcesAmong(fields []*table.Field) (sources []*source) {
	if in.whole != nil && fields[in.whole.want] != nil {
		return []*source{newSource(in, in.whole, fields[in.whole.want])}
	}
	for i := range in.slots {
		if s := &in.slots[i]; fields[s.want] != nil {
			sources = append(sources, newSource(in, s, fields[s.want]))
		}
	}
	return sources
}

func (e *tensorEncoder) group() string { return e.leftOut }

func (e *tensorEncoder) encode(p *part, batch table.Batch) error {
	if err := e.makeTensors(p); err != nil {
		return err
	}
	if len(e.conversions)+len(e.images) > 0 {
		p.columns = append(p.columns[:0], batch.Columns...)
		for _, at := range e.images {
			p.columns[at] = filesOf(p.columns[at])
		}
		for i := range e.conversions {
			c := &e.conversions[i]
			p.columns = append(p.columns, c.apply(p, &batch.Columns[c.from]))
		}
		batch.Columns = p.columns
	}
	if batch.Rows == 1 {
		p.encodeLoneRow(e.sources, &batch)
		return nil
	}
	for from := 0; from < batch.Rows; from += tileRows {
		to := min(from+tileRows, batch.Rows)
		for sources := e.sources; len(sources) > 0; {
			done := p.encodeTile(sources, &batch, from, to)
			if done == 0 && !sources[0].isValues {
				sources[0].encode(p, &batch, from, to)
			}
			sources = sources[max(1, done):]
		}
	}
	return nil
}

func (e *tensorEncoder) makeTensors(p *part) error {
	p.tensors = table.Resize(p.tensors, e.count)
	for _, in := range e.inputs {
		if err := p.spend(p.rows * (in.width*in.valueCost() + in.rowCost())); err != nil {
			return err
		}
		t := &p.tensors[in.index]
		values := p.rows * in.width
		*t = encoded{size: in.Type.Size(), data: table.Resize(t.data, values*in.Type.Size()), keys: t.keys[:0]}
		if t.size == 0 {
			t.texts = make([][]byte, values)
		}
		if in.constant != nil {
			in.constant.fill(t)
		}
		if in.variable {
			t.starts = make([]int, p.rows+1)
			t.shapes = make([]int, p.rows*len(in.Shape))
		}
	}
	return nil
}

// textCost is the memory of a reference to a text value.
const textCost = 24

// valueCost is the memory of one value.
func (in *input) valueCost() int {
	if in.Sparse {
		return in.Type.Size() + 8
	}
	return cmp.Or(in.Type.Size(), textCost)
}

func (in *input) rowCost() int {
	if in.variable {
		return 8 * (1 + len(in.Shape))
	}
	return 0
}

// measure counts four bytes for the length of a text, as servers do.
func (e *tensorEncoder) measure(p *part, row int, shapes []byte) (size int, _ []byte, isAlike bool) {
	isAlike = true
	for _, in := range e.inputs {
		t := &p.tensors[in.index]
		isAlike = isAlike && t.size > 0 && !in.variable
		start, end := t.values(in, row, row+1)
		if t.size > 0 {
			size += (end - start) * in.valueCost()
		} else {
			for _, text := range t.texts[start:end] {
				size += 4 + len(text)
			}
		}
		if t.size == 0 && in.Image != nil {
			size += in.Image.Bytes
		}
		if in.variable && !in.Sparse {
			for _, length := range t.shape(in, row) {
				shapes = strconv.AppendInt(append(shapes, ' '), int64(length), 10)
			}
		}
	}
	return size, shapes, isAlike
}

func (e *tensorEncoder) add(b *Batch, p *part, from, to int) {
	if b.rows == 0 {
		e.start(b, p, from)
	}
	for i, in := range e.inputs {
		t, own := &b.tensors[i], &p.tensors[in.index]
		t.Shape[0] += to - from
		start, end := own.values(in, from, to)
		if in.Sparse {
			for _, next := range own.starts[from+1 : to+1] {
				t.Offsets = append(t.Offsets, len(t.Keys)+next-start)
			}
			t.Keys = append(t.Keys, own.keys[start:end]...)
		}
		switch {
		case own.size > 0 && b.isView:
			t.Data = slices.Clip(own.data[start*own.size : end*own.size])
		case own.size > 0:
			t.Data = append(t.Data, own.data[start*own.size:end*own.size]...)
		default:
			for _, text := range own.texts[start:end] {
				t.Data = append(t.Data, text...)
				t.Offsets = append(t.Offsets, len(t.Data))
			}
		}
	}
}

func (e *tensorEncoder) start(b *Batch, p *part, row int) {
	b.columns = nil
	b.tensors = table.Resize(b.tensors, len(e.inputs))
	for i, in := range e.inputs {
		t := &b.tensors[i]
		old := *t
		*t = model.Tensor{
			Name:  in.Name,
			Type:  in.Type,
			Data:  old.Data[:0],
			Shape: append(append(old.Shape[:0], 0), p.tensors[in.index].shape(in, row)...),
		}
		if tensors.IsText(in.Type) || in.Sparse {
			t.Offsets = append(old.Offsets[:0], 0)
		}
		if in.Sparse {
			t.Keys = append(old.Keys, 0)[:0]
		}
	}
}
