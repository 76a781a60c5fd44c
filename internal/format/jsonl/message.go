package jsonl

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/volley-inference/volley/internal/format/laxjson"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/wire"
)

const (
	// maxNesting bounds the objects and lists of a message's row.
	maxNesting = 64
	// valueBytes is about what a value takes, be it only a null.
	valueBytes = 8
)

// ErrorField is the last of a message's table. It says why a row could not be read.
var ErrorField = &table.Field{
	Name: wire.ErrorColumn, Kind: table.Utf8, Width: 4, Nullable: true, Traits: table.KeysMayLack,
}

// Expected is a key that feeds the model one value, and is not kept. Its column has the same type and
// place in every message, be it null, absent or a whole number, so that all are bound only once.
type Expected struct {
	Name   string
	IsText bool
}

// Reader makes tables of the rows of messages. It is safe for concurrent use.
type Reader struct {
	// MaxBytes bounds a table.
	MaxBytes int
	Expected []Expected
	layouts  layouts
	// seen are those of the Expected that some message has had. Others would only be columns of nulls.
	seen atomic.Pointer[[]Expected]
}

// Read fills a table, whose slices it may reuse, and returns about how many bytes that takes.
// A row that is no sound object fails alone.
func (r *Reader) Read(t *table.Table, items [][]byte) (size int, err error) {
	if len(items) == 1 && r.layouts.readFlat(t, items[0]) {
		return table.ArrayCost * len(t.Schema.Fields), nil
	}
	m, err := r.learn(items)
	if err != nil {
		return 0, err
	}
	l := r.layouts.of(m.root, m.seeds)
	batch := m.read(l.schema.Fields)
	*t = table.Table{Schema: l.schema, Batches: []table.Batch{batch}}
	if err := r.addInnerObjects(t); err != nil {
		return 0, err
	}
	return t.Size() + table.ArrayCost*m.root.countColumns(), nil
}

// ReadMessage is Read for a payload. It refuses one in which no row is an object.
func (r *Reader) ReadMessage(t *table.Table, payload []byte) (size int, err error) {
	form, items, err := Split(payload, wire.MaxRows)
	if err != nil {
		return 0, err
	}
	size, err = r.Read(t, items)
	if err != nil {
		return 0, err
	}
	faults := &t.Batches[0].Columns[len(t.Schema.Fields)-1]
	if faults.Len == 0 || faults.Nulls > 0 || slices.ContainsFunc(items, IsObject) {
		return size, nil
	}
	if form == Object {
		return 0, errors.New(string(faults.Bytes(0)))
	}
	return 0, errNoObject
}

// IsObject reports whether a row's text can be read.
func IsObject(item []byte) bool {
	_, fault := parseItem(item)
	return fault == ""
}

func parseItem(item []byte) (object gjson.Result, fault string) {
	if !utf8.Valid(item) {
		return object, "it is not UTF-8"
	}
	if laxjson.Depth(item) > maxNesting {
		return object, fmt.Sprintf("it is nested more than %d deep", maxNesting)
	}
	object, _ = laxjson.Parse(item)
	if !object.IsObject() {
		return gjson.Result{}, "it is not one whole JSON object"
	}
	return object, ""
}

// rows are those of one message, with the shape that they have in common.
type rows struct {
	items [][]byte
	root  *shape
	// seeds are the expected keys, which come first.
	seeds []Expected
	flat  flatRow
	// hasSeeded says that some row has one of them.
	hasSeeded bool
}

// learn goes over the rows again if an expected key comes for the first time, or would hide
// the column that the model is to take.
func (r *Reader) learn(items [][]byte) (*rows, error) {
	m := &rows{items: items}
	if seen := r.seen.Load(); seen != nil {
		m.seeds = *seen
	}
	if err := m.learn(r.MaxBytes); err != nil {
		return nil, err
	}
	isUnseen := func(key Expected) bool {
		_, isThere := m.root.index[key.Name]
		return !isThere
	}
	if seen := slices.DeleteFunc(slices.Clone(r.Expected), isUnseen); len(seen) > len(m.seeds) {
		r.seen.Store(&seen)
		m = &rows{items: items, seeds: seen}
		if err := m.learn(r.MaxBytes); err != nil {
			return nil, err
		}
	}
	if seeds := m.harmlessSeeds(); len(seeds) < len(m.seeds) {
		m = &rows{items: items, seeds: seeds}
		return m, m.learn(r.MaxBytes)
	}
	return m, nil
}

func (m *rows) learn(maxBytes int) error {
	m.root = &shape{kind: objectShape, isRow: true, inMessage: true}
	for _, seed := range m.seeds {
		m.root.addField(seed.Name).kind = seed.kind()
	}
	for _, item := range m.items {
		if !m.learnRow(item) {
			return fmt.Errorf("%w: its rows have more than %d keys", table.ErrTooLarge, maxKeys)
		}
		if len(m.root.fields)*len(m.items)*valueBytes > maxBytes {
			return m.errTooLarge(maxBytes)
		}
	}
	if m.root.countValues(len(m.items), m.countInner)*valueBytes > maxBytes {
		return m.errTooLarge(maxBytes)
	}
	return nil
}

func (m *rows) errTooLarge(maxBytes int) error {
	return fmt.Errorf("%w: with a value for each key in each row, it takes more than %d MiB; "+
		"send fewer rows in each message", table.ErrTooLarge, maxBytes>>20)
}

// learnRow reports false if there are too many keys.
func (m *rows) learnRow(item []byte) bool {
	if m.isFlat(item) {
		isGiven := func(v flatValue) bool { return v.isGiven }
		m.hasSeeded = m.hasSeeded || slices.ContainsFunc(m.flat.values[:len(m.seeds)], isGiven)
		return true
	}
	object, fault := parseItem(item)
	if fault != "" {
		return true
	}
	object.ForEach(func(key, _ gjson.Result) bool {
		at, isKnown := m.root.index[key.Str]
		m.hasSeeded = m.hasSeeded || isKnown && at < len(m.seeds)
		return !m.hasSeeded
	})
	return m.root.learn(object, 0)
}

func (m *rows) isFlat(item []byte) bool { return m.flat.scan(item, m.root) && utf8.Valid(item) }

// countInner is at least the number of objects, or of nulls in their place, in any list.
func (m *rows) countInner() (count int) {
	for _, item := range m.items {
		count += bytes.Count(item, []byte("{")) + bytes.Count(item, []byte("null"))
	}
	return count
}

// harmlessSeeds leaves out those that another key could stand for: by a near match, as the
// field of an object, or as the one list that holds all features.
func (m *rows) harmlessSeeds() []Expected {
	names := map[string]bool{}
	for at := len(m.seeds); at < len(m.root.fields); at++ {
		m.root.fields[at].addNames(names, "", m.root.names[at])
		if !m.hasSeeded || m.root.fields[at].hasMixedObjects() {
			return nil
		}
	}
	return slices.DeleteFunc(slices.Clone(m.seeds), func(seed Expected) bool {
		return names[table.FoldName(seed.Name)]
	})
}

func (m *rows) read(fields []*table.Field) table.Batch {
	batch := table.Batch{Rows: len(m.items), Columns: make([]table.Array, len(fields))}
	for i, f := range fields {
		batch.Columns[i].Values = make([]byte, 0, batch.Rows*f.Width)
		batch.Columns[i].Reset(f)
	}
	faults := &batch.Columns[len(fields)-1]
	for _, item := range m.items {
		if fault := m.appendRow(batch.Columns[:len(fields)-1], item); fault != "" {
			faults.AppendBytes([]byte(fault))
		} else {
			faults.AppendNulls(1)
		}
	}
	return batch
}

func (m *rows) appendRow(columns []table.Array, item []byte) (fault string) {
	if m.isFlat(item) {
		m.flat.appendTo(columns, item)
		for i, v := range m.flat.values {
			if !v.isGiven {
				columns[i].MarkAbsent(columns[i].Len - 1)
			}
		}
		return ""
	}
	object, fault := parseItem(item)
	return m.root.appendObject(columns, object, item, fault)
}

func (e Expected) kind() shapeKind {
	if e.IsText {
		return textShape
	}
	return floatShape
}
