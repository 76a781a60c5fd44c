package csv

import (
	"bytes"
	"testing"

	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/testkit"
)

func TestTheQuickWayGivesTheCellsOfBytesSplit(t *testing.T) {
	random := testkit.Random()
	// Some differ from the comma only in their highest or their lowest bit.
	letters := []byte(",,-+\xac\x00\xff0123456789abc")
	for length := range 300 {
		line := make([]byte, length)
		for i := range line {
			line[i] = letters[random.IntN(len(letters))]
		}
		r := records{delimiter: ','}
		r.split(line)
		want := bytes.Split(line, []byte(","))
		testkit.Equal(t, "cells", len(r.ends), len(want))

		columns := make([]table.Array, len(want))
		for i := range columns {
			columns[i].Values, columns[i].Offsets = make([]byte, 0, 24), make([]byte, 0, 12)
			columns[i].Reset(table.NewField("", table.Utf8))
		}
		const rows = 3
		for range rows {
			table.AppendCells(columns, line, r.starts, r.ends)
		}
		for i, cell := range want {
			for row := range rows {
				testkit.Equal(t, "a cell", string(columns[i].Bytes(row)), string(cell))
			}
		}
	}
}
