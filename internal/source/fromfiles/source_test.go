package fromfiles

import (
	"testing"

	"github.com/volley-inference/volley/internal/engine"
	"github.com/volley-inference/volley/internal/files/dataset"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/wire/stored"
)

func TestAJobGoesOnFromAnyRowOfAnyFile(t *testing.T) {
	sources, err := dataset.Find(t.Context(), []string{
		testkit.WriteFile(t, "a.csv", "x\n1\n2\n3\n"), testkit.WriteFile(t, "b.csv", "x\n4\n5\n6\n"),
	})
	testkit.Must(t, err)
	for from, want := range map[stored.Place]string{{}: "123456", {Row: 1}: "23456", {Source: 1, Row: 2}: "6"} {
		source := New(Config{Sources: sources, Cut: CutBySize(2, 1<<20), MaxChunks: 100, From: from})
		go source.Run(t.Context(), func(error) {})
		var got []byte
		deliver := func(w *engine.Work) {
			testkit.Must(t, source.Decode(w))
			for _, batch := range w.Table.Batches {
				for i := range batch.Rows {
					got = table.AppendText(got, &batch.Columns[0], i)
				}
			}
		}
		var err error
		for err == nil {
			err = source.Pull(t.Context(), engine.Room{Works: 100, Bytes: 1 << 20}, deliver)
		}
		testkit.Equal(t, "rows", string(got), want)
	}
}
