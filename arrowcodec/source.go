package arrowcodec

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/tensors"
	"github.com/volley-inference/volley/model"
)

// source is a column that feeds some of the values in a tensor's row.
type source struct {
	*slot
	input *input
	field *table.Field
	// leaf is the type inside the column's lists, if it has any.
	leaf *table.Field
	// lengths has the length of the lists at each depth. Until the source is
	// arranged, a length that the type leaves open is anyLength.
	lengths []int
	// offset is the first of the row's values that the source fills.
	offset int
	// converted says that the column is first turned into what the rule wants.
	converted bool
	// isPlainFloat says that it is floats which a float32 tensor takes as they are.
	isPlainFloat bool
	// vectors is set for Spark's, which are first turned into lists or maps.
	vectors *vectorConverter
	// at is where the values are: the column, or what it was turned into.
	at int
	// packed says that only each row's value tells whether it is a list, and how
	// deep. It may be a converted one, or the bytes of an image.
	packed bool
	// shape is that of every row, if the type tells it but the lists do not.
	shape []int
	// values is the second column of a sparse input that has its keys in the first.
	values   *source
	isValues bool
	// nullError is made once, as it is the same for every row.
	nullError error
}

const anyLength = -1

func newSource(in *input, s *slot, f *table.Field) *source {
	src := &source{slot: s, input: in, field: f, at: s.want, leaf: f}
	if isVector(f) && !tensors.IsText(in.Type) {
		src.vectors = new(newVectorConverter(in))
		src.leaf = src.vectors.field
	}
	takesItems := in.Type != model.JSON
	for list := src.leaf.Decoded(); list.IsList() && takesItems; list = src.leaf.Decoded() {
		length := anyLength
		if list.Kind == table.FixedList {
			length = list.Size
		}
		src.lengths = append(src.lengths, length)
		src.leaf = list.Children[0]
	}
	src.converted = src.holdsCells()
	whyNoNulls := in.label(s) + " takes none"
	if in.frame != nil && s.rule.whyNoNulls != "" {
		whyNoNulls = s.rule.whyNoNulls
	}
	src.nullError = fmt.Errorf("column %s has a null, and %s; to stand in for it, give %s",
		errtext.Quote(f.Name), whyNoNulls, setting.Fill.For(s.column, "VALUE"))
	isList := s.feature == nil && len(in.slots) <= 1 || s.ofTensor
	if isList && src.depth() == 0 && (in.variable || in.width > 1) {
		src.packed = src.converted || src.leaf.Decoded().IsBinary() && in.Type == model.Uint8
	}
	return src
}

func (s *source) depth() int { return len(s.lengths) }

// isListLike leaves out converted columns, any of which could hold a list.
func (s *source) isListLike() bool {
	return s.depth() > 0 || s.input.Sparse && s.sparseForm() != notSparse && !s.converted
}

func (s *source) width() int { return tensors.Product(s.lengths) }

func (s *source) misfit(wants, advice string) error {
	return fmt.Errorf("column %s is %s, but %s takes %s; %s",
		errtext.Quote(s.field.Name), errtext.Quote(s.field.Type()), s.input.label(s.slot), wants, advice)
}

// misfits finds the sources that are of the wrong type, whatever the others are.
func misfits(sources []*source) (problems []error) {
	for _, s := range sources {
		if advice := s.rule.refusal(s.leaf); advice != "" && !s.converted && !s.packed {
			problems = append(problems, s.misfit(s.rule.describeValues(), advice))
		} else if s.feature != nil && !s.fit(nil) {
			problems = append(problems, s.misfit("one value", "send a plain column"))
		}
	}
	return problems
}

// arrange places the sources side by side in the input's row, and returns
// whatever keeps them from fitting it.
func arrange(in *input, sources []*source) []error {
	if in.Sparse {
		return arrangeSparse(sources)
	}
	switch problems := misfits(sources); {
	case len(problems) > 0:
		return problems
	case len(sources) == 1 && !sources[0].fit(in.Shape):
		return []error{sources[0].misfit(fmt.Sprintf("shape %v", in.Shape),
			"send a list of that shape, or name a column for each value with "+setting.Features.String())}
	case len(sources) > 1:
		return placeSideBySide(in, sources)
	}
	return nil
}

// fit takes the source for one flat list, or for nested lists of the shape.
func (s *source) fit(shape []int) bool {
	switch {
	case s.packed:
		return true
	case slices.Contains(shape, anyLength):
		return s.fitVariable(shape)
	case s.field.Kind == table.Null:
		s.lengths = []int{tensors.Product(shape)}
		return true
	case s.rule.padding != nil && s.depth() > 0 && s.lengths[0] <= shape[0]:
		s.lengths[0] = anyLength
	}
	for _, lengths := range [][]int{shape, squeeze(shape), {tensors.Product(shape)}} {
		fits := func(have, want int) bool { return have == anyLength || have == want }
		if slices.EqualFunc(s.lengths, lengths, fits) {
			s.lengths = lengths
			return tensorLiesAs(s.field, shape)
		}
	}
	return false
}

// tensorShape reads a fixed-shape tensor, whose type alone shows a flat list. The
// shape is nil for any other column, and ok is false for one stored out of order.
func tensorShape(f *table.Field) (shape []int, ok bool) {
	if f.Meta("ARROW:extension:name") != "arrow.fixed_shape_tensor" {
		return nil, true
	}
	var tensor struct{ Shape, Permutation []int }
	err := json.Unmarshal([]byte(f.Meta("ARROW:extension:metadata")), &tensor)
	isNegative := func(size int) bool { return size < 0 }
	fits := tensors.FitsLimit(tensor.Shape, tensors.MaxValues)
	sound := err == nil && fits && !slices.ContainsFunc(tensor.Shape, isNegative)
	return tensor.Shape, sound && slices.IsSorted(tensor.Permutation) && tensors.Product(tensor.Shape) == f.Size
}

func tensorLiesAs(f *table.Field, shape []int) bool {
	own, ok := tensorShape(f)
	return ok && (own == nil || len(squeeze(shape)) <= 1 || slices.Equal(squeeze(own), squeeze(shape)))
}

func squeeze(shape []int) []int {
	return slices.DeleteFunc(slices.Clone(shape), func(size int) bool { return size == 1 })
}

// placeSideBySide lets one list of open length take what the others leave.
func placeSideBySide(in *input, sources []*source) []error {
	var open *source
	rest := in.width
	for _, s := range sources {
		switch {
		case s.depth() > 1 || !tensorLiesAs(s.field, s.lengths):
			return []error{s.misfit("its columns side by side", "flatten it")}
		case s.width() != anyLength:
			rest -= s.width()
		case open != nil:
			return []error{s.misfit("its columns side by side",
				"only one of them can be a list of open length, so make this a fixed-size list")}
		default:
			open = s
		}
	}
	if in.Type == model.Text && in.width == 1 {
		return []error{fmt.Errorf("the model takes one text, and %s names %d columns; "+
			"name one of them, or for embeddings give %s", setting.Features, len(sources),
			setting.Prompt.With("'{title} {body}'"))}
	}
	if open != nil && rest > 0 {
		open.lengths = []int{rest}
	} else if open != nil || rest != 0 {
		return []error{fmt.Errorf("input %q takes %d values, but its %d columns give %d; correct %s or %s",
			in.Name, in.width, len(sources), in.width-rest, setting.Features, setting.Inputs)}
	}
	offset := 0
	for _, s := range sources {
		s.offset, offset = offset, offset+s.width()
	}
	return nil
}
