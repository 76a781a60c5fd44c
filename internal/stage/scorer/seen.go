package scorer

import (
	"hash/maphash"
	"sync/atomic"

	"github.com/volley-inference/volley/model"
)

// seenCalls remembers most of the latest calls that were answered, by their hashes.
// A server with a cache answers those even while its model fails.
type seenCalls struct {
	seed   maphash.Seed
	hashes [1 << 16]atomic.Uint32
}

func newSeenCalls() *seenCalls { return &seenCalls{seed: maphash.MakeSeed()} }

func (s *seenCalls) hash(tensors []model.Tensor) uint64 {
	var h maphash.Hash
	h.SetSeed(s.seed)
	for _, t := range tensors {
		maphash.WriteComparable(&h, t.Shape[0])
		_, _ = h.Write(t.Data)
		for _, key := range t.Keys {
			maphash.WriteComparable(&h, key)
		}
	}
	return h.Sum64()
}

func (s *seenCalls) has(hash uint64) bool { return s.hashes[uint16(hash)].Load() == uint32(hash>>32) }

// add reports whether the call was there already.
func (s *seenCalls) add(hash uint64) (repeated bool) {
	return s.hashes[uint16(hash)].Swap(uint32(hash>>32)) == uint32(hash>>32)
}
