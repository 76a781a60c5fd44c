package spool

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/schema"
	"github.com/volley-inference/volley/internal/schema/cells"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/result"
	"github.com/volley-inference/volley/internal/wire"
	"github.com/volley-inference/volley/sinks"
)

// Entry is a result of one row or more, with the columns that say where each came from.
type Entry struct {
	Fields  []*table.Field
	Batches []table.Batch
	Rows    []Row
	// Done is the sink's answer. Finish calls it.
	Done func(error)

	result sinks.Result
	table  *result.Table
	// cost is the room that it takes in the spool.
	cost    int64
	refused sinks.Refused
}

// Row is value At of each of the Columns.
type Row struct {
	Entry   *Entry
	Columns []table.Array
	At      int
	Place   Place
	Failed  bool

	input int
}

// Place puts rows in the order of the input.
type Place struct{ Microseconds, Sequence, Row int64 }

// Compare is negative if p came first.
func (p Place) Compare(q Place) int {
	return cmp.Or(cmp.Compare(p.Microseconds, q.Microseconds), cmp.Compare(p.Sequence, q.Sequence),
		cmp.Compare(p.Row, q.Row))
}

// Origin lists the columns that an Entry has after those of its result.
var Origin = []*table.Field{
	table.NewMoment(wire.SourceTimeColumn), table.NewNumber(wire.SourceSequenceColumn, table.Int, 8),
	table.NewNumber(wire.SourceRowColumn, table.Int, 8),
	table.NewField(wire.ModelVersionColumn, table.Utf8),
}

// open lists the rows of the result. It finishes one that has nothing to store, and reports false.
func (e *Entry) open() bool {
	parsed := withoutVersion(e.table)
	e.Fields = slices.Concat(parsed.Schema.Fields, Origin)
	e.Rows = make([]Row, 0, parsed.Rows())
	for row := range parsed.All() {
		place := e.placeOf(row.Input, len(e.Rows))
		e.Rows = append(e.Rows, Row{Entry: e, At: row.At, Place: place, Failed: row.Failed(), input: row.Input})
	}
	rest := e.Rows
	for _, batch := range parsed.Batches {
		batch.Columns = slices.Concat(batch.Columns, e.origin(rest[:batch.Rows]))
		for i := range batch.Rows {
			rest[i].Columns = batch.Columns
		}
		e.Batches = append(e.Batches, batch)
		rest = rest[batch.Rows:]
	}
	seen := make(map[string]bool, len(e.Fields))
	for _, f := range e.Fields {
		if seen[f.Name] {
			e.Reject(fmt.Errorf("a sink would get two columns called %s; rename one, or leave it out with %s",
				errtext.Quote(f.Name), setting.Keep))
			return false
		}
		seen[f.Name] = true
	}
	if len(e.Rows) == 0 {
		e.Finish()
	}
	return len(e.Rows) > 0
}

// placeOf takes a row's number in the input and in the result, which differ for a decoupled model.
func (e *Entry) placeOf(input, index int) Place {
	first := e.result.First
	if first == nil {
		return Place{e.result.Source.Time.UnixMicro(), int64(e.result.Source.Sequence), int64(index)}
	}
	row := int64(first.Rows[input])
	if e.table.IsDecoupled() {
		// The first result has numbered its own rows from zero.
		row = (row+1)<<32 + int64(index)
	}
	return Place{first.Time.UnixMicro(), int64(first.Sequence), row}
}

// withoutVersion drops the added column of the model's version, as Origin has the same.
func withoutVersion(t *result.Table) *result.Table {
	at := slices.IndexFunc(t.Schema.Fields, func(f *table.Field) bool { return f.Name == wire.ModelVersionColumn })
	if at < t.Kept || t.Schema.Fields[at].Meta(wire.OutputKey) != wire.ModelVersionColumn {
		return t
	}
	fields := slices.Delete(slices.Clone(t.Schema.Fields), at, at+1)
	rest := &result.Table{Table: *table.New(fields, t.Metadata, slices.Clone(t.Batches)...), Kept: t.Kept}
	for i := range rest.Batches {
		rest.Batches[i].Columns = slices.Delete(slices.Clone(rest.Batches[i].Columns), at, at+1)
	}
	return rest
}

func (e *Entry) origin(rows []Row) []table.Array {
	var times, sequences, numbers []byte
	for _, values := range []*[]byte{&times, &sequences, &numbers} {
		*values = make([]byte, 0, 8*len(rows))
	}
	version := []byte(cmp.Or(e.result.Header[wire.HeaderModelVersion]...))
	versions := table.Array{Values: make([]byte, 0, len(rows)*len(version))}
	versions.Reset(Origin[3])
	for i := range rows {
		place := rows[i].Place
		times = binary.LittleEndian.AppendUint64(times, uint64(place.Microseconds))
		sequences = binary.LittleEndian.AppendUint64(sequences, uint64(place.Sequence))
		numbers = binary.LittleEndian.AppendUint64(numbers, uint64(place.Row))
		versions.AppendBytes(version)
	}
	return []table.Array{
		{Field: Origin[0], Len: len(rows), Values: times},
		{Field: Origin[1], Len: len(rows), Values: sequences},
		{Field: Origin[2], Len: len(rows), Values: numbers},
		versions,
	}
}

// Source is the message that the entry is for, and its sinks.Result.Scope.
func (e *Entry) Source() (_ sinks.Source, scope string) { return e.result.Source, e.result.Scope }

// Find returns where the named columns are. The error is for one that is missing.
func (e *Entry) Find(names []string) ([]int, error) {
	found := make([]int, len(names))
	for i, name := range names {
		found[i] = slices.Index(table.Names(e.Fields), name)
		if found[i] < 0 {
			found[i] = schema.Place(name, table.Names(e.Fields))
		}
		if found[i] < 0 {
			return nil, fmt.Errorf("the result has no column %s for the sink's key; add it to %s",
				errtext.Quote(name), setting.Keep)
		}
	}
	return found, nil
}

// CheckKey refuses a null in any of the columns.
func (r *Row) CheckKey(columns []int) error {
	for _, c := range columns {
		if a, _ := r.Columns[c].At(r.At); a == nil {
			return fmt.Errorf("column %s is null, and is the sink's key", errtext.Quote(r.Entry.Fields[c].Name))
		}
	}
	return nil
}

// Refuse sends the row to the dead letters, unless it has failed and so is there already.
func (r *Row) Refuse(reason error) {
	if !r.Failed {
		r.Entry.refused = append(r.Entry.refused, sinks.Refusal{Row: r.input, Reason: reason.Error()})
	}
}

// RefuseAll refuses every row.
func (e *Entry) RefuseAll(reason error) {
	for i := range e.Rows {
		e.Rows[i].Refuse(reason)
	}
}

// Reject is RefuseAll and Finish.
func (e *Entry) Reject(reason error) {
	e.RefuseAll(reason)
	e.Finish()
}

// Finish says that all rows are durable, but for those refused.
func (e *Entry) Finish() {
	if len(e.refused) > 0 {
		e.Done(e.refused)
	} else {
		e.Done(nil)
	}
}

// MakeGapsNull is for a store, from which features are read back. The cells of a CSV file that
// were nulls to the model become nulls, but for those of the key.
func (e *Entry) MakeGapsNull(key []int) {
	for c, f := range e.Fields {
		for b := 0; b < len(e.Batches) && f.IsFeature && !slices.Contains(key, c); b++ {
			column := &e.Batches[b].Columns[c]
			var values table.Array
			values.Reset(table.Plain(f, false))
			for row := range column.Len {
				if a, i := column.At(row); a == nil || cells.IsGap(a.Bytes(i), f.Words) {
					values.AppendNulls(1)
				} else {
					values.AppendBytes(a.Bytes(i))
				}
			}
			*column = values
		}
	}
}
