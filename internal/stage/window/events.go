package window

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/volley-inference/volley/internal/plan"
	"github.com/volley-inference/volley/internal/stage/compute"
	"github.com/volley-inference/volley/internal/stage/window/history"
	"github.com/volley-inference/volley/internal/table"
)

// events is what the windows need of a table's rows. It keeps its memory from use to use.
type events struct {
	rows   int
	faults compute.Faults
	// lacks fail only their own rows. To later rows, a key that is absent is a null, as it would be in a file.
	lacks compute.Faults
	times []int64
	// cells has history.Row's for each row and window in turn, and so has values. keys has a list for each window.
	cells  []uint64
	values []history.Key
	keys   [][]history.Key
	// text is room to spell a key in.
	text []byte
}

// timeRoot is the first.
const timeRoot = 0

// maxTime is far from where sums of times would overflow.
const maxTime = 1 << 61

// read fails every row of a table that the expressions do not fit.
func (e *events) read(windows *plan.Windows, reader *compute.Reader, t *table.Table) {
	*e = events{times: e.times[:0], cells: e.cells[:0], values: e.values[:0], keys: e.keys, text: e.text}
	e.rows = t.Rows()
	e.keys = slices.Grow(e.keys[:0], len(windows.All))[:len(windows.All)]
	for i := range e.keys {
		e.keys[i] = e.keys[i][:0]
	}
	for b := range t.Batches {
		rows, err := reader.Compute(t.Schema, &t.Batches[b])
		var lacks compute.Faults
		if err == nil {
			lacks = rows.TakeLacksForNulls()
			rows.NoteFaults(0, len(windows.Roots))
		}
		for row := range t.Batches[b].Rows {
			if lacks.Has(row) {
				e.lacks.Add(len(e.times), e.rows, lacks[row])
			}
			switch {
			case err != nil:
				e.fail(err.Error())
			case rows.Failed.Has(row):
				e.fail(rows.Failed[row])
			case rows.Root(timeRoot).IsNull(row):
				e.fail(windows.Roots[timeRoot].Source.Setting + ": the row's time is null")
			default:
				e.add(windows, rows, row)
			}
		}
		if err == nil {
			rows.Release()
		}
	}
}

// fail adds a row that has nothing but its place.
func (e *events) fail(reason string) {
	e.faults.Add(len(e.times), e.rows, reason)
	e.times = append(e.times, 0)
}

func (e *events) add(windows *plan.Windows, rows *compute.Rows, row int) {
	time := min(max(rows.Root(timeRoot).Ints[row], -maxTime), maxTime)
	e.times = append(e.times, time)
	for i, window := range windows.All {
		e.cells = append(e.cells, uint64(time))
		for _, root := range window.Numbers {
			switch values := rows.Root(root); {
			case values.IsNull(row):
				e.cells = append(e.cells, history.NullBits)
			case math.IsNaN(values.Floats[row]):
				e.cells = append(e.cells, math.Float64bits(math.NaN()))
			default:
				e.cells = append(e.cells, math.Float64bits(values.Floats[row]))
			}
		}
		e.text = e.text[:0]
		for _, root := range window.Keys {
			e.appendPart(rows, root, row)
		}
		keyLength := len(e.text)
		e.keys[i] = append(e.keys[i], history.KeyOf(e.text))
		for _, root := range window.Distinct {
			var value history.Key
			if !rows.Root(root).IsNull(row) {
				e.text = e.text[:keyLength]
				e.appendPart(rows, root, row)
				value = history.KeyOf(e.text)
			}
			e.values = append(e.values, value)
		}
	}
}

// appendPart ends each with its length, so that no two lists of values are spelt alike. A null is a value too.
func (e *events) appendPart(rows *compute.Rows, root, row int) {
	start, length := len(e.text), 0
	if !rows.Root(root).IsNull(row) {
		e.text = rows.AppendKey(e.text, root, row)
		length = 1 + len(e.text) - start
	}
	e.text = binary.LittleEndian.AppendUint32(e.text, uint32(length))
}

// cursor goes through the rows that have not failed, window by window.
type cursor struct {
	*events
	cell, value, key int
	row              history.Row
}

// next takes the window's place.
func (c *cursor) next(i int, window *plan.Window) *history.Row {
	c.row.Key = c.keys[i][c.key]
	c.row.Cells = c.cells[c.cell:][:1+len(window.Numbers)]
	c.cell += len(c.row.Cells)
	c.row.Distinct = c.values[c.value:][:len(window.Distinct)]
	c.value += len(c.row.Distinct)
	if i == len(c.keys)-1 {
		c.key++
	}
	return &c.row
}

func (e *events) size() int {
	return 8*(len(e.times)+len(e.cells)) + 16*(len(e.values)+len(e.keys)*len(e.times))
}
