package arrowcodec

import (
	"math"

	"github.com/volley-inference/volley/internal/arrowipc"
	"github.com/volley-inference/volley/model"
)

// copyPlain is the fast way to write the values from..to of a, at every
// stride-th position from at on. It reports false for anything that could fail
// a row, which then has to be written a value at a time.
func (s *source) copyPlain(m *Message, a *arrowipc.Array, from, to, at, stride int) bool {
	r := s.rule
	if from == to {
		return true
	}
	if r.categorical || r.mask != nil || a.Nulls > 0 && r.policy == NullsReject {
		return false
	}
	out := &m.tensors[s.input.index]
	switch f := a.Field; {
	case sameType(f, r.dataType):
		copyStrided(out.data[at*out.size:], a.Values[from*out.size:to*out.size], out.size, stride*out.size)
	case r.dataType == model.Float32 && f.Kind == arrowipc.Float && f.Width == 8:
		if !narrowStrided(out.data[at*4:], a.Values[from*8:to*8], stride*4) {
			return false
		}
	case r.dataType == model.Float32 && f.Kind == arrowipc.Int && f.Signed:
		for i := from; i < to; i++ {
			le.PutUint32(out.data[4*(at+(i-from)*stride):], math.Float32bits(float32(a.Int(i))))
		}
	default:
		return false
	}
	if a.Nulls > 0 {
		var nulls int64
		for i := from; i < to; i++ {
			if !a.Marked(i) {
				out.set(at+(i-from)*stride, r.fill)
				nulls++
			}
		}
		s.nulls.Add(nulls)
	}
	return true
}

func sameType(f *arrowipc.Field, t model.DataType) bool {
	if f.Width != t.Size() || t == model.Bool || t == model.BFloat16 {
		return false
	}
	if isFloat(t) {
		return f.Kind == arrowipc.Float
	}
	return f.Kind == arrowipc.Int && f.Signed == isSigned(t)
}

func copyStrided(dst, src []byte, size, stride int) {
	switch {
	case stride == size:
		copy(dst, src)
	case size == 4:
		for at := 0; len(src) >= 4; at, src = at+stride, src[4:] {
			le.PutUint32(dst[at:], le.Uint32(src))
		}
	default:
		for at := 0; len(src) > 0; at, src = at+stride, src[size:] {
			copy(dst[at:], src[:size])
		}
	}
}

// narrowStrided gives up at a float64 that float32 may not hold.
func narrowStrided(dst, src []byte, stride int) bool {
	for at := 0; len(src) >= 8; at, src = at+stride, src[8:] {
		value := math.Float64frombits(le.Uint64(src))
		if math.Abs(value) > math.MaxFloat32 {
			return false
		}
		le.PutUint32(dst[at:], math.Float32bits(float32(value)))
	}
	return true
}
