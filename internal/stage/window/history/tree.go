package history

import (
	"slices"
)

const (
	maxRows, maxChildren = 32, 8
	// nodeBytes and totalBytes are the sizes of those types.
	nodeBytes, totalBytes = 96, 56
)

// node is some rows of one key, in the order of their times. A row in any order is added, and any span is summed
// up, in about the logarithm of their number.
type node struct {
	// cells has the time of each row, and then its numbers. They are in the children, if there are any.
	cells    []uint64
	children []*node
	// first, last and totals count rows that have been dropped too. No later span starts before those, so
	// none takes such a node whole. A root has no totals.
	first, last int64
	totals      *Totals
}

// sum adds the rows from..to, of which each has so many cells.
func (n *node) sum(into *Totals, from, to int64, stride int) {
	if n.totals != nil && from <= n.first && n.last <= to {
		into.add(n.totals)
		return
	}
	for _, child := range slices.Backward(n.children) {
		if child.last < from {
			break
		}
		if child.first <= to {
			child.sum(into, from, to, stride)
		}
	}
	end := len(n.cells)
	for end > 0 && int64(n.cells[end-stride]) > to {
		end -= stride
	}
	start := end
	for start > 0 && int64(n.cells[start-stride]) >= from {
		start -= stride
	}
	if start < end {
		into.addRows(n.cells[start:end])
	}
}

// add is for a root. Rows before the horizon may be dropped.
func (n *node) add(row []uint64, horizon int64) {
	if right := n.insert(row, horizon); right != nil {
		left := new(*n)
		*n = node{children: []*node{left, right}}
	}
}

// insert returns a node to be put after this one, if this one has split.
func (n *node) insert(row []uint64, horizon int64) (right *node) {
	time := int64(row[0])
	if n.totals != nil {
		n.first = min(n.first, time)
		n.last = max(n.last, time)
		n.totals.addRows(row)
	}
	if n.children == nil {
		return n.insertInLeaf(row, horizon)
	}
	at := len(n.children) - 1
	for at > 0 && time < n.children[at].first {
		at--
	}
	added := n.children[at].insert(row, horizon)
	if added == nil {
		return nil
	}
	n.children = slices.Insert(n.children, at+1, added)
	if len(n.children) <= maxChildren {
		return nil
	}
	cut := cutFor(at+1, len(n.children))
	right = &node{children: slices.Clone(n.children[cut:])}
	n.children = slices.Delete(n.children, cut, len(n.children))
	n.recount(len(row))
	right.recount(len(row))
	return right
}

func (n *node) insertInLeaf(row []uint64, horizon int64) (right *node) {
	stride := len(row)
	if len(n.cells)+stride > min(cap(n.cells), maxRows*stride-1) {
		n.dropRows(horizon, stride)
	}
	at := len(n.cells)
	for at > 0 && int64(n.cells[at-stride]) > int64(row[0]) {
		at -= stride
	}
	n.cells = slices.Insert(n.cells, at, row...)
	if len(n.cells) < maxRows*stride {
		return nil
	}
	cut := stride * cutFor(at/stride, maxRows)
	right = &node{cells: slices.Clone(n.cells[cut:])}
	n.cells = n.cells[:cut]
	n.recount(stride)
	right.recount(stride)
	return right
}

// cutFor leaves a node nearly full if it has grown at its end, as it does when rows come in order.
func cutFor(added, length int) int {
	if added == length-1 {
		return length - 2
	}
	return length / 2
}

func (n *node) recount(stride int) {
	n.totals = &Totals{}
	n.totals.reset(stride - 1)
	if n.children == nil {
		n.first, n.last = int64(n.cells[0]), int64(n.cells[len(n.cells)-stride])
	} else {
		n.first, n.last = n.children[0].first, n.children[len(n.children)-1].last
	}
	for _, child := range n.children {
		n.totals.add(child.totals)
	}
	n.totals.addRows(n.cells)
}

func (n *node) dropRows(horizon int64, stride int) {
	old := 0
	for old < len(n.cells) && int64(n.cells[old]) < horizon {
		old += stride
	}
	n.cells = slices.Delete(n.cells, 0, old)
}

// drop frees the rows before the horizon, and returns the memory of what is left. That is zero if nothing is.
func (n *node) drop(horizon int64, stride int) (bytes int) {
	n.dropRows(horizon, stride)
	n.children = slices.DeleteFunc(n.children, func(child *node) bool { return child.last < horizon })
	for _, child := range n.children {
		bytes += child.drop(horizon, stride) + nodeBytes + stride*totalBytes
	}
	if len(n.children)+len(n.cells) == 0 {
		return 0
	}
	return bytes + 8*cap(n.cells)
}
