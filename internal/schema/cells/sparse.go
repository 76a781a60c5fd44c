package cells

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/tidwall/gjson"

	"github.com/volley-inference/volley/internal/format/laxjson"
	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/number"
)

var sparseField = table.NewUnion(
	table.NewField("", table.List, numberField),
	table.NewField("", table.Map, table.NewField("", table.Struct, numberField, numberField)),
)

// The members of sparseField.
const listMember, mapMember = 0, 1

// appendSparse reads a JSON list or object, or libsvm's "3:1 9:0.5".
func appendSparse(out *table.Array, cell []byte) error {
	cell = bytes.TrimSpace(cell)
	switch {
	case IsMissing(cell):
		out.AppendNulls(1)
		return nil
	case cell[0] == '[':
		return appendDense(out, cell)
	}
	appendEntries := appendPairs
	if cell[0] == '{' {
		appendEntries = appendObject
	}
	maps := &out.Children[mapMember]
	err := appendEntries(&maps.Children[0], cell)
	maps.EndList()
	out.EndMember(mapMember)
	return err
}

func appendDense(out *table.Array, cell []byte) error {
	list, depth, err := parseList(cell)
	if err == nil && depth > 1 {
		err = errors.New("its lists are nested")
	}
	if err != nil {
		out.AppendNulls(1)
		return err
	}
	err = appendJSON(&out.Children[listMember], list, appendStrictly)
	out.EndMember(listMember)
	return err
}

func notSparse(cell []byte) error {
	return fmt.Errorf(`%s is not sparse features, such as {"3": 1, "9": 0.5} or 3:1 9:0.5`, errtext.Quote(cell))
}

func appendPairs(entries *table.Array, cell []byte) error {
	for pair := range bytes.FieldsSeq(cell) {
		key, value, isPair := bytes.Cut(pair, []byte(":"))
		if !isPair {
			return notSparse(cell)
		}
		if err := endEntry(entries, key, appendStrictly(&entries.Children[1], value)); err != nil {
			return err
		}
	}
	return nil
}

func appendObject(entries *table.Array, cell []byte) (err error) {
	object, valid := laxjson.Parse(cell)
	if !valid {
		return notSparse(cell)
	}
	object.ForEach(func(key, value gjson.Result) bool {
		if value.IsArray() || value.IsObject() {
			err = notSparse(cell)
		} else {
			err = endEntry(entries, []byte(key.Str), appendJSON(&entries.Children[1], value, appendStrictly))
		}
		return err == nil
	})
	return err
}

// endEntry adds the key to the value that was just appended, whose error it is given.
func endEntry(entries *table.Array, key []byte, valueErr error) error {
	keyErr := appendStrictly(&entries.Children[0], key)
	entries.EndStruct()
	switch {
	case keyErr != nil:
		return fmt.Errorf("key %s is not an integer of 64 bits", errtext.Quote(key))
	case valueErr != nil:
		return fmt.Errorf("key %s: %w", key, valueErr)
	}
	return nil
}

// appendStrictly knows no word for a missing value, since a sparse row leaves those out.
func appendStrictly(out *table.Array, text []byte) error {
	value, isNumber := number.Parse(text)
	appendExact(out, value)
	if !isNumber {
		return fmt.Errorf("%s is not a number", errtext.Quote(text))
	}
	return nil
}
