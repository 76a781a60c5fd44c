// Package pick takes from each row the values that a plan wants: its features, and what is kept. Columns
// are found once for their schema. The keys of JSON are found in each row, by that row alone.
package pick

import (
	"slices"
	"sync"

	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/schema/cells"
	"github.com/volley-inference/volley/internal/table"
)

// Absent says what becomes of a row that lacks a name.
type Absent uint8

const (
	// Unsaid fails the row, unless it is in a file in which other rows have the key.
	Unsaid Absent = iota
	// Fails fails it in a file too.
	Fails
	// IsFilled gives it a null, but some row of a job has to have the name.
	IsFilled
	// IsNull gives it a null.
	IsNull
	// LeftOut is for an optional input.
	LeftOut
)

// KeepAll stands for all of a row's own columns.
const KeepAll = "*"

// Want is one name or path.
type Want struct {
	Name   string
	Absent Absent
	// Advice, if set, follows the name in the error for a row that lacks it.
	Advice string
	// Number, if set, reads a JSON value straight into a float. Other values come as RawJSON.
	Number *cells.Reader
	// Words are the spellings of a gap that are values here. IsUntyped says that nothing asks a type of it.
	Words     []string
	IsUntyped bool
	// IsKeptToo marks a feature that is kept as if it were none.
	IsKeptToo bool
}

// List lets one column stand in for all features, in a row that has none of them.
type List struct {
	// Name is preferred to any other.
	Name string
	Fits func(*table.Field) bool
}

// Config says what to pick.
type Config struct {
	Features []Want
	List     *List
	// TakesRest makes a feature of all that is not kept.
	TakesRest bool
	// Apart is for the inputs of expressions. The Features go by their paths, and one that a row lacks
	// does not fail it, but is among its Lacks. OwnOnly passes over the derived columns.
	Apart, OwnOnly bool
	// Keep, if nil, is all that is no feature.
	Keep []Want
	// KeptAs names the kept values in errors.
	KeptAs string
	// MaxBytes bounds the copies that are made of one table.
	MaxBytes int
}

// Columns are what is picked from all tables of one schema.
type Columns struct {
	// Features has one for each that is wanted, one for the List, and then the rest. Those that no
	// row has are nil.
	Features []*table.Field
	Kept     []*table.Field
	// Problems fail every row.
	Problems []error
	// Notes tell of names that were not matched exactly.
	Notes []string
}

// Lack is why there is no value for one of the Features. Among the Problems, it holds for all rows.
type Lack struct {
	error
	Feature, Row int
}

// Picked is the values of one batch. They may point into it. The zero value is empty, and
// it keeps its memory from use to use.
type Picked struct {
	Rows           int
	Features, Kept []table.Array
	// Size is the bytes that were copied.
	Size int
	// Lacks are in the order of the rows.
	Lacks []Lack

	// These hold the columns that are built of JSON. No table's buffers get in there.
	read    []table.Array
	numbers []byte
}

const (
	maxLayouts = 256
	// columnCost is about what is remembered of each column or key.
	columnCost = 1024
)

// Picker is safe for concurrent use.
type Picker struct {
	config Config
	// wants are the features, and then the names to keep.
	wants []Want

	mu sync.Mutex
	// These only spare work. What they hold follows from a schema, or from a row's keys.
	layouts    map[*table.Schema]*Layout
	matches    map[matchKey]*match
	remembered int
}

// New returns a Picker.
func New(config Config) *Picker {
	isAll := func(w Want) bool { return w.Name == KeepAll }
	named := slices.DeleteFunc(slices.Clone(config.Keep), isAll)
	return &Picker{config: config, wants: slices.Concat(config.Features, named)}
}

// makeRoom needs the lock.
func (p *Picker) makeRoom(columns int) {
	p.remembered += columns * columnCost
	if p.layouts == nil || len(p.layouts) > maxLayouts || p.remembered > p.config.MaxBytes/4 {
		p.layouts = map[*table.Schema]*Layout{}
		p.matches = map[matchKey]*match{}
		p.remembered = columns * columnCost
	}
}

// LayoutOf is the same for all tables of a schema, for as long as that is remembered.
func (p *Picker) LayoutOf(s *table.Schema) *Layout {
	p.mu.Lock()
	defer p.mu.Unlock()
	l := p.layouts[s]
	if l == nil {
		l = p.newLayout(s.Fields)
		p.makeRoom(len(s.Fields) + len(l.Kept))
		p.layouts[s] = l
	}
	return l
}

// Pick calls fail for each row that cannot be used, perhaps more than once. The error is for copies past MaxBytes.
func (l *Layout) Pick(into *Picked, batch *table.Batch, fail func(row int, reason string)) error {
	into.Rows = batch.Rows
	into.Size = 0
	into.Lacks = into.Lacks[:0]
	for _, at := range l.reasons {
		failAsMarked(&batch.Columns[at], fail)
	}
	into.Features = table.Resize(into.Features, len(l.features))
	into.Kept = table.Resize(into.Kept, len(l.kept))
	if len(l.documents) > 0 {
		l.readJSON(into, batch, fail)
	}
	if err := l.gather(into, into.Features, l.features, batch); err != nil {
		return err
	}
	return l.gather(into, into.Kept, l.kept, batch)
}

func failAsMarked(reasons *table.Array, fail func(row int, reason string)) {
	for row := 0; row < reasons.Len && reasons.Nulls < reasons.Len; row++ {
		if a, i := reasons.At(row); a != nil {
			fail(row, errtext.Cut(a.Bytes(i)))
		}
	}
}

func (l *Layout) gather(p *Picked, arrays []table.Array, from []column, batch *table.Batch) error {
	for i := range from {
		switch c := &from[i]; {
		case len(c.path) == 1:
			if a := &batch.Columns[c.path[0]]; a.Field.Kind == table.Float && a.Validity == nil && a.Absent == nil {
				arrays[i].SetPlain(a.Field, a.Len, a.Values)
			} else {
				arrays[i] = *a
			}
		case c.field == nil:
			arrays[i] = table.Array{}
		case c.isNumber:
		case c.isRead:
			arrays[i] = p.read[c.at]
			p.Size += len(arrays[i].Values)
		default:
			var err error
			arrays[i], err = copyOut(batch, c, l.picker.config.MaxBytes-p.Size)
			if err != nil {
				return err
			}
			p.Size += arrays[i].Size()
		}
	}
	return nil
}

// copyOut makes a column of a struct's field, which is null where the struct is. With no path, all are null.
func copyOut(batch *table.Batch, c *column, maxBytes int) (table.Array, error) {
	if c.path == nil {
		return table.Nulls(c.field, batch.Rows), nil
	}
	var pieces table.Pieces
	for row := range batch.Rows {
		a, i := batch.At(c.path, row)
		pieces.Add(a, i, i+1)
	}
	return pieces.Join(c.field, maxBytes)
}

// Release lets go of the batch.
func (p *Picked) Release() {
	clear(p.Features)
	clear(p.Kept)
}
