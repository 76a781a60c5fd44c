// Package lexicon finds the texts of a column in a fixed list, several times as fast as a map does.
package lexicon

import (
	"encoding/binary"
	"math/bits"

	"github.com/volley-inference/volley/internal/table"
)

var le = binary.LittleEndian

// These stand in place of a code.
const Unknown, Null = -1, -2

// maxShort is the bytes of a text that a key holds whole.
const maxShort = 16

// Lexicon is safe for concurrent use.
type Lexicon struct {
	// slots has the short texts, each at or after its hash. Most are empty.
	slots []slot
	shift int
	long  map[string]int32
}

// slot has a text, filled up with zeros. Its size is one more than the text's, and zero if there is none.
type slot struct {
	head, tail uint64
	size, code int32
}

// masks leave so many bytes of a head and a tail.
var masks = func() (all [maxShort + 1][2]uint64) {
	for size := range all {
		all[size] = [2]uint64{1<<(8*min(size, 8)) - 1, 1<<(8*max(size-8, 0)) - 1}
	}
	return all
}()

// New gives each text its code.
func New(codes map[string]int) *Lexicon {
	size := bits.Len(uint(8*len(codes) + 1))
	l := &Lexicon{slots: make([]slot, 1<<size), shift: 64 - size, long: map[string]int32{}}
	for text, code := range codes {
		if len(text) > maxShort {
			l.long[text] = int32(code)
			continue
		}
		var padded [maxShort]byte
		copy(padded[:], text)
		head, tail := le.Uint64(padded[:]), le.Uint64(padded[8:])
		*l.slotOf(head, tail, len(text)) = slot{head, tail, int32(len(text) + 1), int32(code)}
	}
	return l
}

// slotOf is the one that has the text, or else an empty one.
func (l *Lexicon) slotOf(head, tail uint64, size int) *slot {
	const odd = 0x9e3779b97f4a7c15
	for at := (head ^ head>>32 + tail*odd>>7) * odd >> (l.shift & 63); ; at++ {
		s := &l.slots[at&uint64(len(l.slots)-1)]
		if (s.head^head)|(s.tail^tail)|uint64(int(s.size)-size-1) == 0 || s.size == 0 {
			return s
		}
	}
}

// code reads past the text where its memory goes on, as that takes no branch on its length.
func (l *Lexicon) code(text []byte) int32 {
	size := len(text)
	if size > maxShort {
		if code, isKnown := l.long[string(text)]; isKnown {
			return code
		}
		return Unknown
	}
	if cap(text) < maxShort {
		var padded [maxShort]byte
		text = padded[:copy(padded[:], text)]
	}
	text = text[:maxShort]
	if s := l.slotOf(le.Uint64(text)&masks[size][0], le.Uint64(text[8:])&masks[size][1], size); s.size > 0 {
		return s.code
	}
	return Unknown
}

// Find fills codes with those of a column of texts, from that row on.
func (l *Lexicon) Find(codes []int32, column *table.Array, from int) {
	if f := column.Field; f.Layout() != table.LayoutBytes || f.Width != 4 {
		for row := range codes {
			codes[row] = Null
			if a, i := column.At(from + row); a != nil {
				codes[row] = l.code(a.Bytes(i))
			}
		}
		return
	}
	offsets := column.Offsets[4*from:]
	for row := range codes {
		both := le.Uint64(offsets[4*row:])
		codes[row] = l.code(column.Values[uint32(both) : both>>32])
	}
	for row := range column.Unmarked(from, from+len(codes)) {
		codes[row-from] = Null
	}
}
