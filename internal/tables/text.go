package tables

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/volley-inference/volley/internal/arrowipc"
	"github.com/volley-inference/volley/internal/wire"
)

const (
	// maxRowBytes bounds a line, or a row with quoted line breaks.
	maxRowBytes = 32 << 20
	// sampleBytes is how much of a text is looked at to learn how it is written.
	sampleBytes = 1 << 20
)

var errorField = arrowipc.NewField(wire.ErrorColumn, arrowipc.Utf8)

func decodeText(content io.Reader, name string) (io.Reader, error) {
	charset := encoding.Nop
	if name != "" {
		var err error
		if charset, err = htmlindex.Get(name); err != nil {
			return nil, fmt.Errorf("--encoding %q is unknown; give a name such as windows-1252, shift_jis or utf-16le", name)
		}
	}
	return transform.NewReader(content, unicode.BOMOverride(charset.NewDecoder())), nil
}

func (r *Reader) openText(content io.Reader, options ReadOptions) (decoder, error) {
	text, err := decodeText(content, options.Encoding)
	if err != nil {
		return decoder{}, err
	}
	sample, err := io.ReadAll(io.LimitReader(text, sampleBytes))
	if err != nil {
		return decoder{}, err
	}
	text = io.MultiReader(bytes.NewReader(sample), text)
	start, format := bytes.TrimSpace(sample), formatOf(r.source.Name)
	switch {
	case len(start) == 0:
		return decoder{}, errors.New("it is empty")
	case bytes.IndexByte(sample[:min(len(sample), 64)], 0) >= 0:
		return decoder{}, errors.New("it is not Parquet, Arrow or UTF-8 text; if it is UTF-16, give --encoding utf-16le")
	case format != CSV && format != TSV && start[0] == '[':
		return decoder{}, errors.New("it is one JSON array; write an object on each line, as pandas does with orient='records', lines=True")
	case format == JSONLines || format == "" && start[0] == '{':
		return r.jsonDecoder(text, options)
	}
	return csvDecoder(text, sample, format, options)
}

// lines reads lines that end in LF, CRLF or CR.
type lines struct {
	*bufio.Scanner
	number int
}

func newLines(text io.Reader) *lines {
	scanner := bufio.NewScanner(text)
	scanner.Buffer(make([]byte, 64<<10), maxRowBytes)
	scanner.Split(splitLines)
	return &lines{Scanner: scanner}
}

func splitLines(data []byte, atEOF bool) (advance int, line []byte, err error) {
	end := bytes.IndexByte(data, '\n')
	if end < 0 {
		end = len(data)
	}
	line, advance = data[:end], end+1
	if cr := bytes.IndexByte(line, '\r'); cr >= 0 && len(bytes.TrimLeft(line[cr:], "\r")) > 0 {
		return cr + 1, line[:cr], nil
	}
	if end == len(data) && (!atEOF || end == 0) {
		return 0, nil, nil
	}
	return min(advance, len(data)), line[:len(bytes.TrimRight(line, "\r"))], nil
}

// next returns io.EOF after the last line.
func (l *lines) next() ([]byte, error) {
	l.number++
	if !l.Scan() {
		if errors.Is(l.Err(), bufio.ErrTooLong) {
			return nil, fmt.Errorf("line %d is longer than %d MiB", l.number, maxRowBytes>>20)
		}
		return nil, cmp.Or(l.Err(), io.EOF)
	}
	if l.Err() != nil {
		// The scanner gives what it has of a line before it reports the error.
		return nil, fmt.Errorf("after line %d: %w", l.number-1, l.Err())
	}
	if !utf8.Valid(l.Bytes()) {
		return nil, fmt.Errorf("line %d is not UTF-8; name the file's encoding, as in --encoding windows-1252", l.number)
	}
	return l.Bytes(), nil
}

// textBatch builds the batches of a text file. Its last column is the error.
type textBatch struct {
	Chunk
	fields []*arrowipc.Field
}

// fill calls appendRow, which appends to all other columns and returns the
// row's line, size and error, until the batch is full.
func (b *textBatch) fill(rows int, appendRow func(columns []arrowipc.Array) (line, size int, reason string, err error)) (Chunk, error) {
	if b.Columns == nil {
		b.Columns = make([]arrowipc.Array, len(b.fields))
	}
	for i, f := range b.fields {
		b.Columns[i].Reset(f)
	}
	last := len(b.Columns) - 1
	b.Rows, b.Lines = 0, make([]int, 0, rows)
	for total := 0; b.Rows < rows && total < maxBatchBytes; b.Rows++ {
		line, size, reason, err := appendRow(b.Columns[:last])
		if errors.Is(err, io.EOF) && b.Rows > 0 {
			break
		} else if err != nil {
			return Chunk{}, err
		}
		if b.Lines, total = append(b.Lines, line), total+size+8*last; reason == "" {
			b.Columns[last].AppendNulls(1)
		} else {
			b.Columns[last].AppendBytes([]byte(reason))
		}
	}
	return b.Chunk, nil
}
