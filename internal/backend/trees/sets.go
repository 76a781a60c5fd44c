package trees

import (
	"maps"
	"slices"
)

// On the vector path a category is one bit in a page of 16 bytes, which a byte shuffle
// looks up for 32 rows at once. Before a tree is tried, each of its categorical splits
// so gets a row of bins: -1 to go left, and 0 to go right.
const (
	pageBits = 128
	// maxVectorCode bounds a table with an entry for each code. A tree with a higher one is walked.
	maxVectorCode = 1 << 15
	// A feature's bits are those of the codes that any split names, after these two.
	otherBit, missingBit = 0, 1
	// outsidePage makes a shuffle give 0.
	outsidePage = 0x80
)

// setColumn is one categorical feature. In a block it has a row with each value's bit
// in its byte, and then for each page a row with the byte's place in that page.
type setColumn struct {
	feature, start, pages int
	// bits is by code.
	bits []uint16
}

// setPage is one page of one split's set. The first four words say where in the block
// the places and the bits are and where the bins go, and whether to add to the page
// before (all ones) or not (0). The other four are the page.
type setPage = [8]uint32

// addSetColumns takes the codes of each feature.
func (v *vectorLayout[T]) addSetColumns(codes map[int][]int) {
	for _, feature := range slices.Sorted(maps.Keys(codes)) {
		named := slices.Compact(slices.Sorted(slices.Values(codes[feature])))
		c := setColumn{feature: feature, start: v.blockBytes, pages: (missingBit+len(named))/pageBits + 1}
		if len(named) > 0 {
			c.bits = make([]uint16, named[len(named)-1]+1)
		}
		for i, code := range named {
			c.bits[code] = uint16(missingBit + 1 + i)
		}
		v.setColumnOf[feature] = len(v.setColumns)
		v.setColumns = append(v.setColumns, c)
		v.blockBytes += (1 + c.pages) * blockRows
	}
}

// addSet lists the pages that hold any of a split's set, and returns where its bins start.
func (v *vectorLayout[T]) addSet(t *vectorTree[T], node Node) (start int) {
	c := v.setColumns[v.setColumnOf[node.Feature]]
	start = v.setBins + t.sets*blockRows
	t.sets++
	v.blockBytes = max(v.blockBytes, start+blockRows)

	words := make([]uint32, c.pages*pageBits/32)
	if !node.MissingLeft {
		words[0] = 1 << missingBit
	}
	for _, code := range node.RightCategories {
		words[c.bits[code]/32] |= 1 << (c.bits[code] % 32)
	}
	var adds uint32
	for page := range c.pages {
		own := [4]uint32(words[4*page:])
		if own == [4]uint32{} && (adds != 0 || page < c.pages-1) {
			continue
		}
		places := c.start + (1+page)*blockRows
		t.pages = append(t.pages, setPage{
			uint32(places), uint32(c.start), uint32(start), adds, own[0], own[1], own[2], own[3],
		})
		adds = ^uint32(0)
	}
	return start
}

var allOutside = slices.Repeat([]byte{outsidePage}, blockRows)

func (c *setColumn) load(bins []byte, rows []float32, features int) {
	bits := (*[blockRows]byte)(bins[c.start:])
	places := bins[c.start+blockRows:][:c.pages*blockRows]
	for page := range c.pages {
		copy(places[page*blockRows:], allOutside)
	}
	for row := range len(rows) / features {
		value := rows[row*features+c.feature]
		bit := uint(otherBit)
		if value >= 0 && value < float32(len(c.bits)) {
			bit = uint(c.bits[int(value)])
		} else if isNaN(value) {
			bit = missingBit
		}
		bits[row%blockRows] = 1 << (bit % 8)
		places[bit/pageBits*blockRows+uint(row)] = byte(bit % pageBits / 8)
	}
}
