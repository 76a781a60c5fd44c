package lookup

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"github.com/volley-inference/volley/internal/engine"
	"github.com/volley-inference/volley/internal/schema/pick"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/wire"
)

// maxSchemas bounds those that are remembered.
const maxSchemas = 256

func addedFields(config Config) []*table.Field {
	values := table.NewRawJSON(config.Name, table.Objects|table.LookedUp)
	values.Metadata = []table.KeyValue{{Key: pick.PrefixKey, Value: config.Prefix}}
	reasons := table.NewField(wire.ErrorColumn, table.Utf8)
	reasons.Traits = table.LookedUp
	return []*table.Field{values, reasons}
}

// join puts each row's stored value beside it, as the store gave it. The plan of each model picks from
// there what it wants. It returns the memory that the values take.
func (f *fetcher) join(w *engine.Work, rows []row) (size int) {
	t := &w.Table
	if len(f.joined) >= maxSchemas || f.joined == nil {
		f.joined = map[*table.Schema]*table.Schema{}
	}
	if f.joined[t.Schema] == nil {
		f.joined[t.Schema] = &table.Schema{Fields: slices.Concat(t.Schema.Fields, f.added)}
	}
	t.Schema = f.joined[t.Schema]
	misses := 0
	for b := range t.Batches {
		batch := &t.Batches[b]
		var values, reasons table.Array
		values.Reset(f.added[0])
		reasons.Reset(f.added[1])
		for _, r := range rows[:batch.Rows] {
			value, fault, isMiss := f.valueOf(r)
			if isMiss {
				misses++
			}
			if fault != "" {
				fault = f.Name() + ": " + fault
			}
			reasons.AppendTextOrNull(fault)
			if value == nil {
				values.AppendNulls(1)
			} else {
				values.AppendBytes(bytes.TrimSpace(value))
			}
		}
		batch.Columns = append(batch.Columns, values, reasons)
		size += len(values.Values)
		rows = rows[batch.Rows:]
	}
	if !w.IsSample {
		f.meters.noteRows(t.Rows()-misses, misses)
	}
	return size
}

// valueOf gives the blank for a row that has none.
func (f *fetcher) valueOf(r row) (value []byte, fault string, isMiss bool) {
	const advice = "; &missing=null scores such rows with nulls"
	maxAge := f.config.MaxAge
	switch {
	case r.entry == nil && !r.isNull:
		return nil, r.whyNoKey, true
	case r.entry != nil && r.entry.Fault != "":
		return nil, fmt.Sprintf("key %s: %s", showKey(r.key), r.entry.Fault), true
	case r.entry != nil && r.entry.Value != nil && (maxAge == 0 || time.Since(r.entry.Time) <= maxAge):
		return r.entry.Value, "", false
	case f.config.NullIfMissing:
		return f.blank, "", true
	case r.entry == nil:
		return nil, r.whyNoKey + advice, true
	case r.entry.Value == nil:
		return nil, fmt.Sprintf("key %s is not there%s", showKey(r.key), advice), true
	}
	return nil, fmt.Sprintf("the value of key %s is older than %s%s", showKey(r.key), maxAge, advice), true
}
