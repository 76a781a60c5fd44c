package lookup

import (
	"slices"

	"github.com/volley-inference/volley/internal/format/jsonl"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/wire"
)

// maxRemembered bounds the columns of all schemas that a joiner knows.
const maxRemembered = 16384

// joiner puts the stored columns beside a table's own. Like tables get the same schema, so that they
// are bound only once.
type joiner struct {
	// stored has a row for each of the table's.
	stored table.Table

	keyColumns map[*table.Schema]keyColumns
	pairings   map[pair]*pairing
	remembered int

	// These are room to work in.
	key, text, chosen []byte
	columns           []table.Array
}

type pair struct{ own, stored *table.Schema }

// pairing is what is known of two schemas.
type pairing struct {
	// ownOf has, for each stored column, the table's own of that name, or -1.
	ownOf []int
	// storedFields are as the joined table has them.
	storedFields []*table.Field
	// errorAt is the table's own error column, or -1.
	errorAt int
	// schemas goes by which columns are chosen.
	schemas map[string]*table.Schema
}

func (j *joiner) makeRoom(columns int) {
	j.remembered += columns
	if j.pairings == nil || j.remembered > maxRemembered {
		j.keyColumns = map[*table.Schema]keyColumns{}
		j.pairings = map[pair]*pairing{}
		j.remembered = columns
	}
}

func (j *joiner) pairingOf(own *table.Schema, prefix string) *pairing {
	if p := j.pairings[pair{own, j.stored.Schema}]; p != nil {
		return p
	}
	p := &pairing{schemas: map[string]*table.Schema{}}
	for _, f := range j.stored.Schema.Fields[:len(j.stored.Schema.Fields)-1] {
		added := *f
		added.Name = prefix + f.Name
		added.Traits |= table.LookedUp
		p.storedFields = append(p.storedFields, &added)
	}
	p.ownOf = table.Places(p.storedFields, own.Fields)
	p.errorAt = slices.IndexFunc(own.Fields, func(f *table.Field) bool {
		return f.Name == wire.ErrorColumn && (f.Decoded().IsText() || f.Kind == table.Null)
	})
	j.makeRoom(len(own.Fields) + len(p.storedFields))
	j.pairings[pair{own, j.stored.Schema}] = p
	return p
}

func keysMayLack(schema *table.Schema) bool {
	return table.KeysTraits(schema.Fields)&table.KeysMayLack != 0
}

// join fails the rows that have a fault. faults is nil if none has.
func (j *joiner) join(t *table.Table, faults []string, prefix string, traits table.Traits) error {
	if len(t.Batches) == 0 {
		t.Batches = []table.Batch{table.EmptyBatch(t.Schema.Fields)}
	}
	p := j.pairingOf(t.Schema, prefix)
	whole := j.stored.Batches[0]
	isUncommon, err := fillGaps(&t.Batches[0], whole.Columns, p.ownOf)
	if err != nil {
		return err
	}
	j.choose(t.Batches[0], p)
	traits |= table.KeysTraits(t.Schema.Fields)
	j.chosen = append(j.chosen, byte(traits))
	schema := p.schemas[string(j.chosen)]
	if schema == nil || isUncommon {
		schema = j.schemaOf(t, p, traits)
	}
	if p.schemas[string(j.chosen)] == nil && !isUncommon {
		p.schemas[string(j.chosen)] = schema
		j.makeRoom(len(schema.Fields))
	}
	first := 0
	for b := range t.Batches {
		batch, stored := &t.Batches[b], whole
		if batch.Rows != whole.Rows {
			stored, err = whole.Repeat([]table.Range{{From: first, To: first + batch.Rows}}, table.MaxBytes)
		}
		if err != nil {
			return err
		}
		j.joinBatch(batch, stored, p, schema, faults[min(first, len(faults)):])
		first += batch.Rows
	}
	t.Schema = schema
	return nil
}

// choose marks the columns of the joined table, its own first. Its own win, but a key that no
// row has is no column.
func (j *joiner) choose(own table.Batch, p *pairing) {
	j.chosen = j.chosen[:0]
	for i := range own.Columns {
		j.chosen = append(j.chosen, oneIf(i != p.errorAt && !isAllAbsent(&own.Columns[i])))
	}
	for i, at := range p.ownOf {
		isTaken := at >= 0 && j.chosen[at] == 1
		j.chosen = append(j.chosen, oneIf(!isTaken && !isAllAbsent(&j.stored.Batches[0].Columns[i])))
	}
}

func isAllAbsent(a *table.Array) bool { return a.Absent != nil && a.CountAbsent() == a.Len }

func oneIf(holds bool) byte {
	if holds {
		return 1
	}
	return 0
}

func (j *joiner) schemaOf(t *table.Table, p *pairing, traits table.Traits) *table.Schema {
	all := slices.Concat(t.Schema.Fields, p.storedFields)
	var fields []*table.Field
	for i, f := range all {
		if i < len(t.Schema.Fields) && f.Is(table.FromJSON) {
			// Filling its gaps may have changed its type.
			f = t.Batches[0].Columns[i].Field
		}
		if j.chosen[i] == 1 {
			fields = append(fields, f)
		}
	}
	faults := table.NewField(wire.ErrorColumn, table.Utf8)
	faults.Traits = traits
	return &table.Schema{Fields: append(fields, faults)}
}

func (j *joiner) joinBatch(batch *table.Batch, stored table.Batch, p *pairing, schema *table.Schema, faults []string) {
	columns := slices.Grow(j.columns[:0], len(schema.Fields))
	for i := range batch.Columns {
		if j.chosen[i] == 1 {
			columns = append(columns, batch.Columns[i])
		}
	}
	for i, f := range p.storedFields {
		if j.chosen[len(batch.Columns)+i] == 1 {
			columns = append(columns, stored.Columns[i])
			columns[len(columns)-1].Field = f
		}
	}
	columns = append(columns, errorsOf(batch, p.errorAt, schema.Fields[len(columns)], faults))
	// The slices change places, so that neither is made anew for each message.
	j.columns = nil
	if isReusable := len(batch.Columns) > 0 && batch.Columns[0].Field.Is(table.FromJSON); isReusable {
		j.columns = batch.Columns
	}
	batch.Columns = columns
}

// errorsOf keeps the reason of a row that has come as failed.
func errorsOf(batch *table.Batch, errorAt int, f *table.Field, faults []string) (reasons table.Array) {
	if errorAt >= 0 && len(faults) == 0 && batch.Columns[errorAt].Field.Kind == table.Utf8 {
		reasons = batch.Columns[errorAt]
		reasons.Field = f
		return reasons
	}
	reasons.Reset(f)
	for row := range batch.Rows {
		var earlier *table.Array
		var at int
		if errorAt >= 0 {
			earlier, at = batch.Columns[errorAt].At(row)
		}
		switch {
		case earlier != nil:
			reasons.AppendBytes(earlier.Bytes(at)[:min(len(earlier.Bytes(at)), wire.MaxKeyBytes)])
		case len(faults) > 0 && faults[row] != "":
			reasons.AppendBytes([]byte(faults[row]))
		default:
			reasons.AppendNulls(1)
		}
	}
	return reasons
}

// fillGaps gives the rows of a JSON message that lack a key the stored value, where other rows have
// that key. Each is then scored as it would be in a message of its own.
func fillGaps(own *table.Batch, stored []table.Array, ownOf []int) (hasFilled bool, err error) {
	for i, at := range ownOf {
		if at < 0 || own.Columns[at].Absent == nil || isAllAbsent(&own.Columns[at]) || isAllAbsent(&stored[i]) {
			continue
		}
		column := &own.Columns[at]
		objects := make([][]byte, own.Rows)
		for row := range objects {
			from := *column
			if column.IsAbsent(row) {
				from = stored[i]
			}
			objects[row] = append(table.AppendJSONString([]byte("{"), []byte(column.Field.Name)), ':')
			objects[row] = append(table.AppendPythonJSON(objects[row], &from, row), '}')
		}
		var filled table.Table
		if _, err := (&jsonl.Reader{MaxBytes: table.MaxBytes}).Read(&filled, objects); err != nil {
			return false, err
		}
		*column = filled.Batches[0].Columns[0]
		hasFilled = true
	}
	return hasFilled, nil
}
