package tables

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/volley-inference/volley/internal/arrowipc"
	"github.com/volley-inference/volley/internal/format/laxjson"
	"github.com/volley-inference/volley/internal/wire"
)

// pipeSampleBytes is where the types of a text that can be read only once are learnt.
const pipeSampleBytes = 16 << 20

// jsonDecoder reads a file twice, since any line may widen a column's type.
func (r *Reader) jsonDecoder(text io.Reader, options ReadOptions) (decoder, error) {
	var first io.Reader
	if r.source.Once {
		sample, err := io.ReadAll(io.LimitReader(text, pipeSampleBytes))
		if err != nil {
			return decoder{}, err
		}
		text = io.MultiReader(bytes.NewReader(sample), text)
		if len(sample) == pipeSampleBytes {
			sample = sample[:bytes.LastIndexByte(sample, '\n')+1]
		}
		first = bytes.NewReader(sample)
	} else {
		file, err := r.source.Open()
		if err != nil {
			return decoder{}, err
		}
		defer func() { _ = file.Close() }()
		if first, _, err = r.decompress(file); err != nil {
			return decoder{}, err
		}
		if first, err = decodeText(first, options.Encoding); err != nil {
			return decoder{}, err
		}
	}
	root, err := learnShape(newLines(first))
	if err != nil {
		return decoder{}, err
	}
	batch := &textBatch{fields: append(slices.Clip(root.field("").Children), errorField)}
	reader := &jsonReader{newLines(text), root}
	return decoder{fields: batch.fields, next: func() (Chunk, error) { return batch.fill(options.Rows, reader.appendRow) }}, nil
}

// nextObject skips blank lines. A line that is no object gives a reason instead.
func nextObject(l *lines) (object gjson.Result, reason string, err error) {
	var line []byte
	for len(line) == 0 {
		if line, err = l.next(); err != nil {
			return object, "", err
		}
		line = bytes.Trim(line, " \t\x1a\ufeff")
	}
	if object, _ = laxjson.Parse(line); !object.IsObject() {
		return gjson.Result{}, "the line is not one whole JSON object", nil
	}
	return object, "", nil
}

func learnShape(l *lines) (*shape, error) {
	root := &shape{kind: objectShape, isRow: true}
	for objects := 0; ; {
		object, reason, err := nextObject(l)
		switch {
		case errors.Is(err, io.EOF) && objects == 0:
			return nil, errors.New("no line of it is a whole JSON object; write one object on each line, without indentation")
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, err
		case reason == "":
			if objects++; !root.learn(object, 0) {
				return nil, fmt.Errorf("line %d brings the columns to more than %d", l.number, maxKeys)
			}
		}
	}
}

type jsonReader struct {
	*lines
	root *shape
}

func (r *jsonReader) appendRow(columns []arrowipc.Array) (line, size int, reason string, err error) {
	object, reason, err := nextObject(r.lines)
	if err != nil {
		return 0, 0, "", err
	}
	if fault := r.root.appendFields(columns, object); reason == "" {
		reason = fault
	}
	if bytes.Contains(r.Bytes(), []byte(wire.ErrorColumn)) && reason == "" {
		reason = object.Get(wire.ErrorColumn).String()
	}
	return r.number, len(object.Raw), reason, nil
}
