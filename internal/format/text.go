package format

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"sync"

	"github.com/volley-inference/volley/internal/format/csv"
	"github.com/volley-inference/volley/internal/format/jsonl"
	"github.com/volley-inference/volley/internal/format/textfile"
	"github.com/volley-inference/volley/internal/table"
)

// sampleBytes is how much of a text is looked at to learn how it is written.
const sampleBytes = 1 << 20

// pipeSampleBytes is where the types of a text that can be read only once are learnt.
const pipeSampleBytes = 16 << 20

func (r *Reader) openText(content *bufio.Reader, options ReadOptions) (table.Chunks, error) {
	text, err := textfile.Decode(content, options.Encoding)
	if err != nil {
		return table.Chunks{}, err
	}
	if options.AsItComes && r.source.Once {
		text = textfile.NewLive(text)
		// Reading ahead would wait for lines that are yet to come.
		options.Memory = 0
	}
	sample, err := readSample(text)
	if err != nil {
		return table.Chunks{}, err
	}
	text = io.MultiReader(bytes.NewReader(sample), text)
	start := bytes.TrimSpace(sample)
	format := formatOf(r.source.Name)
	switch {
	case len(start) == 0:
		return table.Chunks{}, errors.New("it is empty")
	case bytes.IndexByte(sample[:min(len(sample), 64)], 0) >= 0:
		return table.Chunks{}, errors.New(
			"it is not Parquet, Arrow or UTF-8 text; if it is UTF-16, give --encoding utf-16le")
	case format != CSV && format != TSV && start[0] == '[':
		return r.openJSON(text, true, options)
	case format == JSONLines || format == "" && start[0] == '{':
		return r.openJSON(text, false, options)
	}
	chunks, err := csv.Read(text, sample, csv.ReadOptions{
		Bounds:         options.bounds(),
		Tabs:           format == TSV,
		Decimal:        options.Decimal,
		Escapes:        csv.Escapes(options.Escapes),
		Names:          options.ColumnNames,
		KeepsBlankRows: func() bool { return options.UsesAll != nil && options.UsesAll(r.Fields, r.chunks.Fields) },
		Log:            options.Log,
	})
	if ending, _ := splitEnding(r.source.Name); ending == ".json" {
		chunks.Hint = "the file starts with neither { nor [, and was read as CSV; remove what stands before its JSON"
	}
	return chunks, err
}

// readSample ends at a pause, once there is a row: a line of JSON, or any two.
func readSample(text io.Reader) (sample []byte, err error) {
	for {
		more, err := io.ReadAll(io.LimitReader(text, int64(sampleBytes-len(sample))))
		sample = append(sample, more...)
		if !errors.Is(err, textfile.ErrPaused) {
			return sample, err
		}
		if jsonl.Starts(sample) || bytes.Contains(bytes.TrimSpace(sample), []byte("\n")) {
			text.(*textfile.Live).PauseAgain()
			return sample, nil
		}
	}
}

func (o ReadOptions) bounds() textfile.Bounds { return textfile.Bounds{Rows: o.Rows, Memory: o.Memory} }

func (o ReadOptions) readJSON(keys *jsonl.Keys, text io.Reader) table.Chunks {
	chunks := keys.Read(text, o.bounds())
	if o.JSONInColumns || o.Alias.As != "" {
		return jsonl.InColumns(chunks)
	}
	return chunks
}

// Learnt has the keys of the JSON files that were opened, so that each is learnt once.
type Learnt struct{ byName sync.Map }

func (r *Reader) openJSON(text io.Reader, isArray bool, options ReadOptions) (table.Chunks, error) {
	if options.JSONAsText || options.AsItComes && r.source.Once {
		r.Text = &jsonl.Text{Reader: text, IsArray: isArray}
		return table.Chunks{}, nil
	}
	if r.source.Once {
		return openPipedJSON(text, isArray, options)
	}
	known := &cmp.Or(options.Learnt, &Learnt{}).byName
	keys, isKnown := known.Load(r.source.Name)
	if !isKnown {
		var err error
		keys, err = r.learnJSON(isArray, options)
		if err != nil {
			return table.Chunks{}, err
		}
		known.Store(r.source.Name, keys)
	}
	return options.readJSON(keys.(*jsonl.Keys), text), nil
}

func (r *Reader) learnJSON(isArray bool, options ReadOptions) (*jsonl.Keys, error) {
	file, err := r.source.Open()
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	content, _, err := r.decompress(file)
	if err != nil {
		return nil, err
	}
	whole, err := textfile.Decode(content, options.Encoding)
	if err != nil {
		return nil, err
	}
	return jsonl.Learn(whole, isArray, options.bounds())
}

// openPipedJSON learns from the first lines, and keeps them to be read again.
func openPipedJSON(text io.Reader, isArray bool, options ReadOptions) (table.Chunks, error) {
	var start bytes.Buffer
	keys, err := jsonl.LearnStart(io.TeeReader(text, &start), isArray, pipeSampleBytes)
	if err != nil {
		return table.Chunks{}, err
	}
	return options.readJSON(keys, io.MultiReader(&start, text)), nil
}
