package result

import (
	"slices"

	"github.com/volley-inference/volley/internal/format/ipc"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/wire"
)

// StandIn writes a row as failed, with as many of its kept values as fit in room.
func (t *Table) StandIn(index int, reason string, room int) ([]byte, error) {
	one, err := t.failedCopy(index, reason)
	if err != nil {
		return nil, err
	}
	data := shrinkToFit(one.Batches[0].Columns[:t.Kept], room, func() []byte { return ipc.AppendStream(nil, one) })
	if data == nil {
		return nil, &ipc.RowTooLargeError{Row: index, Limit: room}
	}
	return data, nil
}

// failedCopy is one row, with no outputs and this error.
func (t *Table) failedCopy(index int, reason string) (*table.Table, error) {
	one, err := t.Take([]table.Range{{From: index, To: index + 1}}, table.MaxBytes)
	if err != nil {
		return nil, err
	}
	if err := one.DropUnusedValues(); err != nil {
		return nil, err
	}
	columns := one.Batches[0].Columns
	last := len(columns) - 1
	for c := t.Kept; c < last; c++ {
		if columns[c].Field.Meta(wire.RowKey) == "" {
			columns[c] = table.Nulls(columns[c].Field, 1)
		}
	}
	columns[last] = table.Array{}
	columns[last].Reset(t.Schema.Fields[last])
	columns[last].AppendBytes([]byte(reason))
	return one, nil
}

// shrinkToFit makes the largest of the kept values null until the row fits, or returns nil.
func shrinkToFit(kept []table.Array, room int, encode func() []byte) []byte {
	bySize := make([]*table.Array, len(kept))
	for c := range bySize {
		bySize[c] = &kept[c]
	}
	slices.SortStableFunc(bySize, func(a, b *table.Array) int { return b.Size() - a.Size() })
	data := encode()
	for ; len(data) > room && len(bySize) > 0; bySize = bySize[1:] {
		*bySize[0] = table.Nulls(bySize[0].Field, 1)
		data = encode()
	}
	if len(data) > room {
		return nil
	}
	return data
}
