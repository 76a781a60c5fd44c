package scorer

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/volley-inference/volley/arrowcodec"
	"github.com/volley-inference/volley/model"
)

const (
	// probeRows is how many rows a probe is put together from. One is replaced each probeAge.
	probeRows = 4
	probeAge  = 100 * time.Millisecond
	// variedProbeRows is the most in a probe that follows a failed one.
	variedProbeRows = 16
	// sampleRows is the most that are kept of one sample of the input.
	sampleRows = 16
)

// loneRow is a copy of one row, which outlives its work.
type loneRow struct {
	arrowcodec.Batch
	group string
	bytes int
}

func copyRow(r rows, at int) *loneRow {
	row := &loneRow{group: r.Group, bytes: r.RowBytes}
	row.Add(r.Source.message, at, at+1)
	// This lets go of the message.
	row.Tensors()
	return row
}

// witnesses has the rows that show whether the model works: those that it has
// answered lately, and samples of those that it has not seen.
type witnesses struct {
	// askForSample is Config.Sample.
	askForSample func(context.Context)
	seen         *seenCalls
	// maxRows and maxBytes bound a probe, and maxBytes also the rows that are kept.
	maxRows, maxBytes int

	mu sync.Mutex
	// answered can share a batch, and come from one version.
	answered []*loneRow
	version  string
	keptAt   time.Time
	// mayBeStale says that the last probe failed. The next row then replaces them all.
	mayBeStale bool
	samples    []*loneRow
}

// keepIfDue takes a row that the model has given up on only for want of another.
func (w *witnesses) keepIfDue(r rows, version string, hasFailed bool) {
	w.mu.Lock()
	hasRoom := len(w.answered) < probeRows && r.RowBytes*probeRows <= w.maxBytes
	isDue := hasRoom || w.mayBeStale || version != w.version || time.Since(w.keptAt) > probeAge
	if hasFailed {
		isDue = len(w.answered) == 0
	}
	w.mu.Unlock()
	if isDue {
		w.keep(copyRow(r, r.From), version)
	}
}

func (w *witnesses) keep(row *loneRow, version string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.mayBeStale || version != w.version || len(w.answered) > 0 && w.answered[0].group != row.group {
		w.answered = nil
	}
	w.answered = append(w.answered, row)
	for len(w.answered) > probeRows || len(w.answered) > 1 && sizeOf(w.answered) > w.maxBytes {
		w.answered = slices.Delete(w.answered, 0, 1)
	}
	w.version = version
	w.mayBeStale = false
	w.keptAt = time.Now()
}

func (w *witnesses) noteProbe(failed bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.mayBeStale = failed
}

func sizeOf(rows []*loneRow) (bytes int) {
	for _, row := range rows {
		bytes += row.bytes
	}
	return bytes
}

// probe adds answered rows until they make a call that the model has not had, and so
// has not cached. If a batch is too small for that, it is one row.
func (w *witnesses) probe(mustBeNew bool, batchCap int) []model.Tensor {
	w.mu.Lock()
	defer w.mu.Unlock()
	newest := w.answered[len(w.answered)-1].Tensors()
	maxRows := w.maxRows
	minRows := 1
	if w.mayBeStale {
		// A cache may keep the failure, so the same probe should not come again.
		minRows += rand.IntN(min(maxRows, variedProbeRows))
	}
	if !mustBeNew {
		maxRows = min(maxRows, max(minRows, probeRows))
	}
	var tensors []model.Tensor
	bytes := 0
	for count := 1; count <= maxRows && w.seen != nil; count++ {
		row := w.answered[rand.IntN(len(w.answered))]
		bytes += row.bytes
		if bytes > min(w.maxBytes, batchCap) {
			break
		}
		tensors = appendRow(tensors, row.Tensors())
		if count >= minRows && !w.seen.has(w.seen.hash(tensors)) {
			return tensors
		}
	}
	return newest
}

func appendRow(tensors, row []model.Tensor) []model.Tensor {
	if tensors == nil {
		for _, t := range row {
			t.Shape = slices.Clone(t.Shape)
			t.Data = slices.Clip(t.Data)
			t.Offsets = slices.Clip(t.Offsets)
			t.Keys = slices.Clip(t.Keys)
			tensors = append(tensors, t)
		}
		return tensors
	}
	for i, next := range row {
		t := &tensors[i]
		t.Shape[0]++
		t.Data = append(t.Data, next.Data...)
		t.Keys = append(t.Keys, next.Keys...)
		if len(t.Offsets) == 0 {
			continue
		}
		end := t.Offsets[len(t.Offsets)-1]
		for _, offset := range next.Offsets[1:] {
			t.Offsets = append(t.Offsets, end+offset)
		}
	}
	return tensors
}

// addSamples takes some rows of a work that was only peeked at.
func (w *witnesses) addSamples(spans []rows) {
	w.mu.Lock()
	defer w.mu.Unlock()
	count := 0
	for _, r := range spans {
		count += r.Rows()
	}
	for range min(count, sampleRows) {
		r := spans[rand.IntN(len(spans))]
		if sizeOf(w.samples)+r.RowBytes <= w.maxBytes {
			w.samples = append(w.samples, copyRow(r, r.From+rand.IntN(r.Rows())))
		}
	}
}

// sample returns nil if the input has no further row.
func (w *witnesses) sample(ctx context.Context) *loneRow {
	if row := w.takeSample(); row != nil || w.askForSample == nil {
		return row
	}
	w.askForSample(ctx)
	return w.takeSample()
}

func (w *witnesses) takeSample() *loneRow {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.samples) == 0 {
		return nil
	}
	row := w.samples[0]
	w.samples = slices.Delete(w.samples, 0, 1)
	return row
}

func (w *witnesses) dropSamples() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.samples = nil
}
