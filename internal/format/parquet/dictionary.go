package parquet

import (
	"github.com/volley-inference/volley/internal/table"
)

// dictionary is that of a column in one row group.
type dictionary struct {
	values
	// codes is made when a writer has given up on its dictionary, and the field has not.
	codes map[string]int32
	// array is shared by the chunks, and replaced when the values grow.
	array *table.Array
}

// reset keeps the memory, unless chunks that were read have it.
func (d *dictionary) reset(width int) {
	if d.array != nil {
		*d = dictionary{}
	}
	d.codes = nil
	d.values.reset(width)
}

// appendIndices adds those of the values from..to that it does not have yet.
func (d *dictionary) appendIndices(indices []int32, source *values, from, to int) ([]int32, error) {
	if d.codes == nil {
		d.codes = map[string]int32{}
		for i := range d.count() {
			d.codes[string(d.at(i))] = int32(i)
		}
	}
	for i := from; i < to; i++ {
		code, isKnown := d.codes[string(source.at(i))]
		if !isKnown {
			code = int32(d.count())
			d.codes[string(source.at(i))] = code
			if err := d.append(source.at(i)); err != nil {
				return nil, err
			}
		}
		indices = append(indices, code)
	}
	return indices, nil
}

// asArray is for texts and bytes.
func (d *dictionary) asArray(f *table.Field) *table.Array {
	if d.array == nil || d.array.Len != d.count() {
		d.array = &table.Array{Field: f, Len: d.count(), Offsets: bytesOf(d.offsets), Values: d.data}
	}
	return d.array
}
