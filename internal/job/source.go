package job

import (
	"cmp"
	"context"
	"io"
	"slices"

	"github.com/volley-inference/volley/internal/engine"
	"github.com/volley-inference/volley/internal/format/cells"
	"github.com/volley-inference/volley/internal/format/ipc"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/wire"
)

// source is the job's files as an engine.Source. Each chunk is one work.
type source struct {
	reading   *reading
	features  featureColumns
	maxChunks int

	// works is closed when the reading ends, which is after err is set.
	works chan *engine.Work
	err   error
}

func newSource(config Config, features featureColumns, resume place, way scoring) *source {
	return &source{
		reading:   &reading{sources: config.Sources, options: config.Read, cut: way.cut, resume: resume},
		features:  features,
		maxChunks: way.maxChunks,
		works:     make(chan *engine.Work, 1),
	}
}

// Run reads ahead of Pull. It does not wait for the reading to end, as a read of
// a pipe cannot be interrupted.
func (s *source) Run(ctx context.Context, _ func(error)) {
	s.reading.yield = func(w *engine.Work) error {
		select {
		case s.works <- w:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	go func() {
		s.err = cmp.Or(s.reading.readAll(), io.EOF)
		close(s.works)
	}()
}

func (s *source) Pull(ctx context.Context, room engine.Room, deliver func(*engine.Work)) error {
	for room.Works > 0 && room.Bytes > 0 {
		select {
		case w, ok := <-s.works:
			if !ok {
				return s.err
			}
			room.Works--
			room.Bytes -= w.Bytes
			deliver(w)
		case <-ctx.Done():
			return nil
		}
	}
	return nil
}

func (s *source) Limit() int { return s.maxChunks }

func (s *source) Decode(w *engine.Work) error {
	if w.Payload != nil {
		parsed, err := ipc.ParseOwn(w.Payload)
		if err != nil {
			return err
		}
		w.Table = *parsed
	}
	chunkOf(w).nulls = s.features.countNulls(&w.Table)
	return nil
}

// Ack and HandBack have nothing to do: the output's checkpoint says where to go on.
func (s *source) Ack(*engine.Work) {}

func (s *source) HandBack() {}

// featureColumns are those that feed the model, each with its categories. It is
// empty if they are not known.
type featureColumns map[string][]string

// countNulls counts in all columns if it is not known which feed the model.
func (f featureColumns) countNulls(t *table.Table) map[string]int64 {
	counts := map[string]int64{}
	for c, field := range t.Schema.Fields {
		categories, isFeature := f[field.Name]
		if !isFeature && len(f) > 0 || field.Name == wire.ErrorColumn {
			continue
		}
		for _, batch := range t.Batches {
			counts[field.Name] += countNulls(&batch.Columns[c], categories)
		}
	}
	return counts
}

// countNulls also counts a text cell that spells a null, unless that is one of the categories.
func countNulls(column *table.Array, categories []string) (count int64) {
	isCells := column.Field.Meta(wire.CellsKey) == wire.CellsValue
	if !isCells && column.Nulls == 0 {
		return 0
	}
	for row := range column.Len {
		values, i := column.At(row)
		if values == nil {
			count++
		} else if isCells && cells.IsMissing(values.Bytes(i)) && !slices.Contains(categories, string(values.Bytes(i))) {
			count++
		}
	}
	return count
}
