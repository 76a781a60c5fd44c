package arrowcodec

import (
	"encoding/binary"
	"math"
	"sync"

	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/number"
	"github.com/volley-inference/volley/internal/table/number/transpose"
	"github.com/volley-inference/volley/model"
)

var le = binary.LittleEndian

// A tile is some rows of some columns, small enough for the processor's own
// cache. A power of two would make its columns compete for the same cache lines.
const tileRows, tileColumns, minTileRows = 1040, 32, 8

var tiles = sync.Pool{New: func() any { return &encoded{size: 4, data: make([]byte, 4*tileRows*tileColumns)} }}

// isPlain holds for a column with one value a row, outside any list.
func (s *source) isPlain() bool {
	return s.depth() == 0 && !s.input.variable && !s.packed
}

// encodeTile writes the rows from..to for as many of the sources as lie side by
// side in a float32 tensor, and returns how many that were.
func (p *part) encodeTile(sources []*source, batch *table.Batch, from, to int) (count int) {
	in := sources[0].input
	offset := sources[0].offset
	if in.Type != model.Float32 || to-from < minTileRows {
		return 0
	}
	tile := tiles.Get().(*encoded)
	defer tiles.Put(tile)
	for _, s := range sources[:min(len(sources), tileColumns)] {
		isNext := s.input == in && s.offset == offset+count
		if !isNext || !s.isPlain() || !s.copyPlain(p, tile, &batch.Columns[s.at], from, to, count*tileRows, 1) {
			break
		}
		count++
	}
	if count > 0 {
		rows := p.tensors[in.index].floats()[from*in.width+offset:]
		transpose.Copy(rows, in.width, tile.floats(), tileRows, count, to-from)
	}
	return count
}

// encodeLoneRow spares the floats of a small message the steps that pay only for many rows.
func (p *part) encodeLoneRow(sources []*source, batch *table.Batch) {
	for _, s := range sources {
		if a := &batch.Columns[s.at]; s.isPlainFloat && a.Nulls == 0 {
			if value := a.Float(0); math.Abs(value) <= math.MaxFloat32 {
				le.PutUint32(p.tensors[s.input.index].data[4*s.offset:], math.Float32bits(float32(value)))
				continue
			}
		}
		if !s.isValues {
			s.encode(p, batch, 0, 1)
		}
	}
}

// findPlainFloats comes when all else is settled.
func (e *tensorEncoder) findPlainFloats() {
	for _, s := range e.sources {
		r := s.rule
		isAsItIs := !r.categorical && r.mask == nil && r.standIns == nil && r.dataType == model.Float32
		s.isPlainFloat = isAsItIs && s.isPlain() && s.field.Kind == table.Float && !s.converted
	}
}

func (e *encoded) floats() []float32 {
	return model.Values[float32](model.Tensor{Type: model.Float32, Data: e.data})
}

// copyPlain is the fast way to write the values from..to of a, at every
// stride-th position from at on. It reports false for anything that could fail
// a row, which then has to be written a value at a time.
func (s *source) copyPlain(p *part, out *encoded, a *table.Array, from, to, at, stride int) bool {
	r := s.rule
	if from == to {
		return true
	}
	if r.categorical || r.mask != nil || r.standIns != nil || a.Nulls > 0 && r.policy == NullsReject {
		return false
	}
	if r.policy == NullsNaN && r.dataType == model.Float32 && sameType(a.Field, r.dataType) && stride == 1 {
		p.countNulls(s.want, number.CopyWithNaN(out.floats()[at:][:to-from], a, from))
		return true
	}
	nulls := countNaN(a, from, to)
	if nulls > 0 && r.policy != NullsNaN && r.policy != NullsNone {
		return false
	}
	switch f := a.Field; {
	case sameType(f, r.dataType):
		copyStrided(out.data[at*out.size:], a.Values[from*out.size:to*out.size], out.size, stride*out.size)
	case r.dataType == model.Float32 && f.Kind == table.Float && f.Width == 8:
		if !narrowStrided(out.floats()[at:], a.Values[from*8:to*8], stride) {
			return false
		}
	case r.dataType == model.Float32 && f.Kind == table.Int && f.Signed:
		for i := from; i < to; i++ {
			le.PutUint32(out.data[4*(at+(i-from)*stride):], math.Float32bits(float32(a.Int(i))))
		}
	case r.dataType == model.Float64 && f.Kind == table.Int && f.Signed && r.frame == nil:
		for i := from; i < to; i++ {
			le.PutUint64(out.data[8*(at+(i-from)*stride):], math.Float64bits(float64(a.Int(i))))
		}
	case r.dataType == model.Float64 && f.Kind == table.Float:
		for i := from; i < to; i++ {
			le.PutUint64(out.data[8*(at+(i-from)*stride):], math.Float64bits(a.Float(i)))
		}
	default:
		return false
	}
	if a.Nulls > 0 {
		for i := range a.Unmarked(from, to) {
			out.set(at+(i-from)*stride, r.fill)
			nulls++
		}
	}
	p.countNulls(s.want, nulls)
	return true
}

// isNaN holds for the other spelling of a null.
func isNaN(a *table.Array, i int) bool { return a.Field.Kind == table.Float && math.IsNaN(a.Float(i)) }

// countNaN leaves out those that are marked as null.
func countNaN(a *table.Array, from, to int) (count int) {
	if a.Field.Kind != table.Float {
		return 0
	}
	count = number.CountNaN(a, from, to)
	if count > 0 && a.Nulls > 0 {
		for i := range a.Unmarked(from, to) {
			if math.IsNaN(a.Float(i)) {
				count--
			}
		}
	}
	return count
}

func sameType(f *table.Field, t model.DataType) bool {
	if f.Width != t.Size() || t == model.Bool || t == model.BFloat16 {
		return false
	}
	if number.IsFloatType(t) {
		return f.Kind == table.Float
	}
	return f.Kind == table.Int && f.Signed == number.IsSignedType(t)
}

func copyStrided(dst, src []byte, size, stride int) {
	switch {
	case stride == size:
		copy(dst, src)
	case size == 4:
		for at := 0; len(src) >= 4; at, src = at+stride, src[4:] {
			le.PutUint32(dst[at:], le.Uint32(src))
		}
	case size == 8:
		for at := 0; len(src) >= 8; at, src = at+stride, src[8:] {
			le.PutUint64(dst[at:], le.Uint64(src))
		}
	default:
		for at := 0; len(src) > 0; at, src = at+stride, src[size:] {
			copy(dst[at:], src[:size])
		}
	}
}

// narrowStrided gives up at a float64 that float32 may not hold.
func narrowStrided(dst []float32, src []byte, stride int) bool {
	for i, value := range model.Values[float64](model.Tensor{Type: model.Float64, Data: src}) {
		if value > math.MaxFloat32 || value < -math.MaxFloat32 {
			return false
		}
		dst[i*stride] = float32(value)
	}
	return true
}
