package jsonl

import (
	"fmt"

	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/wire"
)

// maxTableBytes bounds a table of Growing, whose rows may have few keys in common.
const maxTableBytes = 1 << 30

// Growing reads rows as a file's, some at a time. Each table has the keys and types of all rows so far.
type Growing struct{ rows rows }

// Read marks the table if keysMayLack, so that a worker takes a feature that it lacks for null.
func (g *Growing) Read(items [][]byte, keysMayLack bool) (*table.Table, error) {
	if err := g.Learn(items); err != nil {
		return nil, err
	}
	m := &g.rows
	if m.root.countValues(len(items), m.countInner)*valueBytes > maxTableBytes {
		return nil, m.errTooLarge(maxTableBytes)
	}
	faults := table.NewField(wire.ErrorColumn, table.Utf8)
	if keysMayLack {
		faults.Metadata = []table.KeyValue{{Key: wire.KeysKey, Value: wire.KeysMayLack}}
	}
	fields := append(m.root.field("").Children, faults)
	return table.New(fields, nil, m.read(fields)), nil
}

// Learn takes the keys and types of rows that are yet to be read.
func (g *Growing) Learn(items [][]byte) error {
	m := &g.rows
	if m.root == nil {
		m.root = &shape{kind: objectShape, isRow: true}
	}
	m.items = items
	for _, item := range items {
		if !m.learnRow(item) {
			return fmt.Errorf("its rows have more than %d keys", maxKeys)
		}
	}
	return nil
}
