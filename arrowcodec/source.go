package arrowcodec

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/volley-inference/volley/internal/arrowipc"
	"github.com/volley-inference/volley/internal/suggest"
	"github.com/volley-inference/volley/internal/wire"
)

// source is a column that feeds some of the values in a tensor's row.
type source struct {
	*slot
	input  *input
	column *column
	// leaf is the type inside the column's lists, if it has any.
	leaf *arrowipc.Field
	// lengths has the length of the lists at each depth. Until the source is
	// arranged, a length that the type leaves open is anyLength.
	lengths []int
	// offset is the first of the row's values that the source fills.
	offset int
	// cells marks the untyped text of a CSV file.
	cells   bool
	decimal string
	// nullError is made once, as it is the same for every row.
	nullError error
}

const anyLength = -1

func newSource(in *input, s *slot, c *column) *source {
	src := &source{slot: s, input: in, column: c, leaf: c.field}
	for list := c.field.Decoded(); list.IsList(); list = src.leaf.Decoded() {
		length := anyLength
		if list.Kind == arrowipc.FixedList {
			length = list.Size
		}
		src.lengths, src.leaf = append(src.lengths, length), list.Children[0]
	}
	marker := src.leaf.Meta(wire.CellsKey)
	src.cells = src.leaf.IsText() && (marker == wire.CellsValue || marker == wire.CellsQuoted && !isText(in.Type))
	src.decimal = src.leaf.Meta(wire.DecimalKey)
	src.nullError = fmt.Errorf("column %s has a null, and %s takes none; to stand in for it, set a fill value with --fill or under inputs: in the config",
		suggest.Quote(c.name), in.label(s))
	return src
}

func (s *source) depth() int { return len(s.lengths) }

func (s *source) width() int { return product(s.lengths) }

func (s *source) misfit(wants, advice string) error {
	return fmt.Errorf("column %s is %s, but %s takes %s; %s",
		suggest.Quote(s.column.name), suggest.Quote(s.column.field.Type()), s.input.label(s.slot), wants, advice)
}

// misfits finds the sources that are of the wrong type, whatever the others are.
func misfits(sources []*source) (problems []error) {
	for _, s := range sources {
		if advice := s.rule.refusal(s.leaf, s.cells); advice != "" {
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
	switch problems := misfits(sources); {
	case len(problems) > 0:
		return problems
	case len(sources) == 1 && !sources[0].fit(in.Shape):
		return []error{sources[0].misfit(fmt.Sprintf("shape %v", in.Shape), "send a list of that shape, or name a column for each value with --features")}
	case len(sources) > 1:
		return placeSideBySide(in, sources)
	}
	return nil
}

// fit takes the source for one flat list, or for nested lists of the shape.
func (s *source) fit(shape []int) bool {
	if s.column.field.Kind == arrowipc.Null {
		s.lengths = []int{product(shape)}
		return true
	}
	for _, lengths := range [][]int{shape, squeeze(shape), {product(shape)}} {
		if slices.EqualFunc(s.lengths, lengths, func(have, want int) bool { return have == anyLength || have == want }) {
			s.lengths = lengths
			return tensorLiesAs(s.column.field, shape)
		}
	}
	return false
}

// tensorLiesAs checks a fixed-shape tensor, whose type alone shows a flat list.
func tensorLiesAs(f *arrowipc.Field, shape []int) bool {
	if f.Meta("ARROW:extension:name") != "arrow.fixed_shape_tensor" {
		return true
	}
	var tensor struct{ Shape, Permutation []int }
	if json.Unmarshal([]byte(f.Meta("ARROW:extension:metadata")), &tensor) != nil || !slices.IsSorted(tensor.Permutation) {
		return false
	}
	return len(squeeze(shape)) <= 1 || slices.Equal(squeeze(tensor.Shape), squeeze(shape))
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
		case s.depth() > 1 || !tensorLiesAs(s.column.field, s.lengths):
			return []error{s.misfit("its columns side by side", "flatten it")}
		case s.width() != anyLength:
			rest -= s.width()
		case open != nil:
			return []error{s.misfit("its columns side by side", "only one of them can be a list of open length, so make this a fixed-size list")}
		default:
			open = s
		}
	}
	if open != nil && rest > 0 {
		open.lengths = []int{rest}
	} else if open != nil || rest != 0 {
		return []error{fmt.Errorf("input %q takes %d values, but its %d columns give %d; correct --features or inputs:",
			in.Name, in.width, len(sources), in.width-rest)}
	}
	offset := 0
	for _, s := range sources {
		s.offset, offset = offset, offset+s.width()
	}
	return nil
}
