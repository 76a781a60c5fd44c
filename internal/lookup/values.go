package lookup

import (
	"bytes"
	"fmt"
	"strings"
	"time"

	"github.com/volley-inference/volley/internal/format/jsonl"
	"github.com/volley-inference/volley/internal/table"
)

// noColumns is the blank of a store whose values may have any keys.
var noColumns = []byte("{}")

// join adds the stored columns to the table, and returns the memory that they take.
func (f *fetcher) join(t *table.Table, rows []row) (size int, err error) {
	values := make([][]byte, len(rows))
	var faults []string
	fail := func(at int, reason string) {
		if faults == nil {
			faults = make([]string, len(rows))
		}
		faults[at] = fmt.Sprintf("lookup %s: %s", f.config.Name, reason)
	}
	misses := 0
	for at, r := range rows {
		value, fault, isMiss := f.valueOf(r)
		values[at] = value
		size += len(value)
		if isMiss {
			misses++
		}
		if fault != "" {
			fail(at, fault)
		}
	}
	if !f.isTrial {
		f.meters.noteRows(len(rows)-misses, misses)
	}
	if len(rows) == 0 {
		// This gives the columns.
		values = [][]byte{f.blank}
	}
	stored := &f.joiner.stored
	tableBytes, err := f.reader.Read(stored, values)
	if err != nil {
		return 0, fmt.Errorf("reading the stored values: %w", err)
	}
	unread := &stored.Batches[0].Columns[len(stored.Schema.Fields)-1]
	for at := 0; at < len(rows) && unread.Nulls < unread.Len; at++ {
		if unread.Marked(at) {
			fail(at, fmt.Sprintf("the value of key %s is of no use: %s", showKey(rows[at].key), unread.Bytes(at)))
		}
	}
	return size + tableBytes, f.joiner.join(t, faults, f.config.Prefix, f.traits())
}

// valueOf gives the blank for a row that has none.
func (f *fetcher) valueOf(r row) (value []byte, fault string, isMiss bool) {
	const advice = "; &missing=null scores such rows with nulls"
	maxAge := f.config.MaxAge
	switch {
	case r.entry == nil && !r.mayLack:
		return f.blank, r.whyNoKey, true
	case r.entry != nil && r.entry.Fault != "":
		return f.blank, fmt.Sprintf("key %s: %s", showKey(r.key), r.entry.Fault), true
	case r.entry != nil && r.entry.Value != nil && (maxAge == 0 || time.Since(r.entry.Time) <= maxAge):
		return bytes.TrimSpace(r.entry.Value), "", false
	case f.config.NullIfMissing:
		return f.blank, "", true
	case r.entry == nil:
		return f.blank, r.whyNoKey + advice, true
	case r.entry.Value == nil:
		return f.blank, fmt.Sprintf("key %s is not there%s", showKey(r.key), advice), true
	}
	return f.blank, fmt.Sprintf("the value of key %s is older than %s%s", showKey(r.key), maxAge, advice), true
}

// traits are for the error column.
func (f *fetcher) traits() (traits table.Traits) {
	if bytes.Equal(f.blank, noColumns) {
		traits = table.KeysMayLack
	}
	if f.config.NullIfMissing {
		traits |= table.AllMayLack
	}
	return traits
}

// withoutPrefix gives the keys as the store has them.
func withoutPrefix(expected []jsonl.Expected, prefix string) (stored []jsonl.Expected) {
	for _, key := range expected {
		if name, found := strings.CutPrefix(key.Name, prefix); found {
			stored = append(stored, jsonl.Expected{Name: name, IsText: key.IsText})
		}
	}
	return stored
}
