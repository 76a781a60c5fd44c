package lookup

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/schema"
	"github.com/volley-inference/volley/internal/schema/cells"
	"github.com/volley-inference/volley/internal/table"
)

// row is the key of one, and what the store has for it.
type row struct {
	key, formerKey string
	// entry is nil if the row has no key. whyNoKey then says why.
	entry    *Entry
	whyNoKey string
	// isNull says that this counts as a key that is not there.
	isNull bool
}

// find fetches each key of the tables once.
func (f *fetcher) find(ctx context.Context, tables []*table.Table) ([][]row, error) {
	count := 0
	for _, t := range tables {
		count += t.Rows()
	}
	rows := make([]row, 0, count)
	found := make([][]row, len(tables))
	for i, t := range tables {
		rows = f.appendKeys(rows, t)
		found[i] = rows[len(rows)-t.Rows():]
	}
	err := f.fill(ctx, rows, func(r *row) string { return r.key })
	if err == nil && f.config.AppendFormerKeyValue != nil {
		err = f.fill(ctx, rows, func(r *row) string { return r.formerKey })
	}
	return found, err
}

// fill looks up the rows that have such a key, and no value yet.
func (f *fetcher) fill(ctx context.Context, rows []row, keyOf func(*row) string) error {
	var keys []string
	var entries []Entry
	byKey := map[string]*Entry{}
	now := time.Now()
	for i := range rows {
		r := &rows[i]
		key := keyOf(r)
		if key == "" || r.entry != nil && r.entry.Value != nil {
			continue
		}
		r.entry = cmp.Or(byKey[key], f.cache.get(key, now))
		if r.entry != nil {
			continue
		}
		if entries == nil {
			entries = make([]Entry, 0, len(rows))
		}
		keys = append(keys, key)
		entries = append(entries, Entry{})
		r.entry = &entries[len(entries)-1]
		byKey[key] = r.entry
	}
	return f.fetchAll(ctx, keys, entries)
}

// appendKeys appends a row for each of the table's.
func (f *fetcher) appendKeys(rows []row, t *table.Table) []row {
	layout := f.keys.LayoutOf(t.Schema)
	for b := range t.Batches {
		first := len(rows)
		rows = append(rows, make([]row, t.Batches[b].Rows)...)
		fail := func(at int, reason string) { rows[first+at].whyNoKey = reason }
		problem := cmp.Or(append(slices.Clip(layout.Problems), layout.Pick(&f.picked, &t.Batches[b], fail))...)
		for at := range t.Batches[b].Rows {
			if problem != nil {
				fail(at, problem.Error())
			}
			if r := &rows[first+at]; r.whyNoKey == "" {
				f.spell(r, at)
			}
		}
	}
	f.picked.Release()
	return rows
}

func (f *fetcher) spell(r *row, at int) {
	var key, formerKey []byte
	for c := range f.picked.Kept {
		a, i := f.picked.Kept[c].At(at)
		if a == nil || cells.Untyped(a.Field) && len(a.Bytes(i)) == 0 {
			r.whyNoKey = fmt.Sprintf("its key, column %q, is null", f.config.Key[c].Name)
			r.isNull = true
			return
		}
		if a.Cost(i, 2*schema.MaxKeyBytes) > 2*schema.MaxKeyBytes {
			r.whyNoKey = tooLong
			return
		}
		f.text = f.config.AppendKeyValue(f.text[:0], a, i)
		key = schema.AppendKeyPart(key, f.text)
		if spellFormer := f.config.AppendFormerKeyValue; spellFormer != nil {
			f.text = spellFormer(f.text[:0], a, i)
			formerKey = schema.AppendKeyPart(formerKey, f.text)
		}
	}
	if len(key) > schema.MaxKeyBytes {
		r.whyNoKey = tooLong
		return
	}
	r.key = string(key)
	if !bytes.Equal(key, formerKey) {
		r.formerKey = string(formerKey)
	}
}

var tooLong = fmt.Sprintf("its key has more than %d bytes", schema.MaxKeyBytes)

// showKey is for people.
func showKey(key string) string { return errtext.Quote(strings.Join(schema.KeyParts(key), ",")) }

// Fits finds a sample that has no column for the key.
func (l *Lookup) Fits(sample *table.Table) error {
	if problems := l.keys.LayoutOf(sample.Schema).Explain(sample).Problems; len(problems) > 0 {
		return l.named(problems[0])
	}
	return nil
}
