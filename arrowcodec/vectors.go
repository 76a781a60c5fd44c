package arrowcodec

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/volley-inference/volley/internal/table"
)

// Spark stores a vector as a struct. A dense one has only values, and a sparse one
// also has its size and the indices of the values that are not zero.

// The fields of that struct.
const vectorKind, vectorSize, vectorIndices, vectorValues = 0, 1, 2, 3

const sparseVector = 0

func isVector(f *table.Field) bool {
	hasName := func(child *table.Field, name string) bool { return child.Name == name }
	if f.Kind != table.Struct || !slices.EqualFunc(f.Children, []string{"type", "size", "indices", "values"}, hasName) {
		return false
	}
	// JSON gives no type to a field that is always null.
	is := func(f *table.Field, kind table.Kind) bool { return f.Kind == kind || f.Kind == table.Null }
	isListOf := func(f *table.Field, kind table.Kind) bool {
		return f.Kind == table.Null || f.IsList() && is(f.Children[0], kind)
	}
	return f.Children[vectorKind].Kind == table.Int && is(f.Children[vectorSize], table.Int) &&
		isListOf(f.Children[vectorIndices], table.Int) && isListOf(f.Children[vectorValues], table.Float)
}

var (
	vectorValue  = table.NewNumber("item", table.Float, 8)
	vectorAsList = table.NewField("", table.List, vectorValue)
	vectorAsMap  = table.NewField("", table.Map,
		table.NewField("", table.Struct, table.NewNumber("key", table.Int, 8), vectorValue))
)

// vectorConverter turns vectors into lists of all their values, or into maps of those that are not zero.
type vectorConverter struct {
	field *table.Field
	// maxSize keeps a sparse vector from taking more memory than the model has room for.
	maxSize int
}

func newVectorConverter(in *input) vectorConverter {
	switch {
	case in.Sparse:
		return vectorConverter{vectorAsMap, math.MaxInt32}
	case in.variable:
		return vectorConverter{vectorAsList, maxEntries}
	}
	return vectorConverter{vectorAsList, in.width}
}

// Append appends one value, even if it fails.
func (c vectorConverter) Append(out, a *table.Array, i int) error {
	if a == nil {
		out.AppendNulls(1)
		return nil
	}
	defer out.EndList()
	size, entries, err := readVector(a, i)
	if err != nil {
		return err
	}
	if size > c.maxSize {
		return fmt.Errorf("the vector has %d values, and the model takes %d", size, c.maxSize)
	}
	items := &out.Children[0]
	if c.field == vectorAsMap {
		for _, e := range entries {
			items.Children[0].AppendFixed(le.AppendUint64(nil, uint64(e.index)))
			items.Children[1].AppendFixed(le.AppendUint64(nil, math.Float64bits(e.value)))
			items.EndStruct()
		}
		return nil
	}
	values := make([]byte, 8*size)
	for _, e := range entries {
		le.PutUint64(values[8*e.index:], math.Float64bits(e.value))
	}
	items.AppendFixed(values)
	return nil
}

type vectorEntry struct {
	index int
	value float64
}

var errVector = errors.New("it is no sound Spark vector: its size, indices and values do not agree")

func readVector(a *table.Array, i int) (size int, entries []vectorEntry, err error) {
	kind, at := a.Children[vectorKind].At(i)
	values, indices := itemsOf(&a.Children[vectorValues], i), itemsOf(&a.Children[vectorIndices], i)
	if kind == nil || values.array == nil {
		return 0, nil, errVector
	}
	isSparse := kind.Int(at) == sparseVector
	size = values.to - values.from
	if isSparse {
		stated, at := a.Children[vectorSize].At(i)
		if stated == nil || stated.Int(at) < 0 || indices.to-indices.from != size {
			return 0, nil, errVector
		}
		size = int(stated.Int(at))
	}
	last := -1
	for n := range values.to - values.from {
		index := n
		if isSparse {
			index = integerAt(indices.array, indices.from+n)
		}
		value, at := values.array.At(values.from + n)
		if value == nil || index <= last || index >= size {
			return 0, nil, errVector
		}
		last = index
		if isSparse || value.Float(at) != 0 {
			entries = append(entries, vectorEntry{index, value.Float(at)})
		}
	}
	return size, entries, nil
}

func itemsOf(lists *table.Array, i int) items {
	list, at := lists.At(i)
	if list == nil {
		return items{}
	}
	from, to := list.Items(at)
	return items{&list.Children[0], from, to}
}

// integerAt is -1 for a null.
func integerAt(a *table.Array, i int) int {
	a, i = a.At(i)
	if a == nil {
		return -1
	}
	return int(a.Int(i))
}
