package history

import (
	"math/bits"
	"math/rand/v2"

	"github.com/zeebo/xxh3"
)

// Key stands for a text. With 127 bits and a secret seed, no two texts get the same. The zero value is none.
type Key struct{ high, low uint64 }

var seed = rand.Uint64()

// KeyOf holds within one process.
func KeyOf(text []byte) Key {
	hash := xxh3.Hash128Seed(text, seed)
	return Key{hash.Hi, hash.Lo | 1}
}

// keyed has a root for each key. With many keys, a row's time goes to waiting for memory. So this is no Go map:
// a root lies beside its key, in a place that can be fetched before it is needed.
type keyed struct {
	slots         []slot
	count, stride int
}

type slot struct {
	key  Key
	root node
}

const slotBytes = 88

func newKeyed(stride int) keyed { return keyed{slots: make([]slot, 1), stride: stride} }

func (k *keyed) home(key Key) int {
	at, _ := bits.Mul64(key.high, uint64(len(k.slots)))
	return int(at)
}

// find gives the key's slot, or else the empty one that it would get.
func (k *keyed) find(key Key) *slot {
	at := k.home(key)
	for k.slots[at].key != key && k.slots[at].key != (Key{}) {
		at++
		if at == len(k.slots) {
			at = 0
		}
	}
	return &k.slots[at]
}

// add returns by how many bytes it has grown. Rows before the horizon may be dropped.
func (k *keyed) add(key Key, row []uint64, horizon int64) (bytes int) {
	own := k.find(key)
	if own.key != key && 4*(k.count+1) > 3*len(k.slots) {
		before := len(k.slots)
		k.resize()
		bytes = slotBytes * (len(k.slots) - before)
		own = k.find(key)
	}
	if own.key != key {
		own.key = key
		k.count++
	}
	before := cap(own.root.cells)
	own.root.add(row, horizon)
	if own.root.children != nil {
		return bytes + 3*8*len(row)
	}
	return bytes + 8*(cap(own.root.cells)-before)
}

// resize leaves half of the slots empty, and drops the keys that have no rows.
func (k *keyed) resize() {
	old := k.slots
	k.slots = make([]slot, 2*k.count+2)
	for i := range old {
		if len(old[i].root.cells)+len(old[i].root.children) > 0 {
			*k.find(old[i].key) = old[i]
		}
	}
}

// sweep returns the memory of what is left.
func (k *keyed) sweep(horizon int64) (bytes int) {
	before := k.count
	k.count = 0
	for i := range k.slots {
		left := k.slots[i].root.drop(horizon, k.stride)
		bytes += left
		k.count += min(left, 1)
	}
	if k.count < before {
		k.resize()
	}
	return bytes + slotBytes*len(k.slots)*min(k.count, 1)
}

// warm reads what the keys will need. The processor waits for all of that at once, as no read depends on
// another of its loop. The sum only keeps the compiler from leaving them out.
func (k *keyed) warm(keys []Key) (sum uint64) {
	for _, key := range keys {
		own := &k.slots[k.home(key)]
		sum += own.key.low + uint64(own.root.last)
	}
	const cellsInLine = 8
	for _, key := range keys {
		cells := k.find(key).root.cells
		for at := len(cells) - 1; at >= 0; at -= cellsInLine {
			sum += cells[at]
		}
	}
	return sum
}
