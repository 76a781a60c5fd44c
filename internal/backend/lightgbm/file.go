package lightgbm

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// section is the KEY=VALUE lines of the header, or of one tree.
type section map[string]string

type modelFile struct {
	header section
	trees  []section
	// categoricalFeatures is the training parameter, and pandas the JSON that the
	// Python package adds at the end.
	categoricalFeatures, pandas string
}

// Is reports whether the data starts as a LightGBM text model does.
func Is(data []byte) bool {
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	return bytes.HasPrefix(data, []byte("tree\n")) || bytes.HasPrefix(data, []byte("tree\r\n"))
}

func parseFile(text string) (*modelFile, error) {
	f := &modelFile{header: section{}}
	current, ended := f.header, false
	for line := range strings.Lines(text) {
		line = strings.TrimRight(line, "\r\n")
		key, value, _ := strings.Cut(line, "=")
		if rest, ok := strings.CutPrefix(line, "pandas_categorical:"); ok {
			f.pandas = rest
		} else if rest, ok := strings.CutPrefix(line, "[categorical_feature: "); ok {
			f.categoricalFeatures = strings.TrimSuffix(rest, "]")
		}
		switch {
		case ended:
		case line == "end of trees" || line == "feature importances:":
			ended = true
		case key == "Tree":
			current = section{}
			f.trees = append(f.trees, current)
		default:
			current[key] = value
		}
	}
	if !ended || !f.isWhole(text) {
		return nil, errors.New("it is cut short; copy it again")
	}
	if len(f.trees) > 0 && f.trees[0]["num_cat"] == "" {
		return nil, errors.New("it is from before LightGBM 2.0.10, whose trees mean other things; train it again")
	}
	return f, nil
}

// isWhole looks for the end of the parameters, which the categories follow. A file
// from before 2.1.2 has none, and nor has one that was loaded from such and saved again.
func (f *modelFile) isWhole(text string) bool {
	switch {
	case strings.Contains(text, "\nend of parameters"):
		return true
	case strings.Contains(text, "\nparameters:"):
		return false
	}
	return f.pandas != "" || !strings.Contains(text, "\nend of trees") && strings.HasSuffix(text, "\n")
}

// reader keeps the first error of reading a section.
type reader struct {
	section
	err error
}

func list[T any](r *reader, key string, count int, parse func(string) (T, error)) []T {
	words := strings.Fields(r.section[key])
	if r.err == nil && count >= 0 && len(words) != count {
		r.err = fmt.Errorf("%s has %d values, not %d", key, len(words), count)
	}
	values := make([]T, len(words))
	for i := 0; i < len(words) && r.err == nil; i++ {
		values[i], r.err = parse(words[i])
		if r.err != nil {
			r.err = fmt.Errorf("%s holds %.40q", key, words[i])
		}
	}
	return values
}

// ints and floats take any number of values if count is negative.
func (r *reader) ints(key string, count int) []int { return list(r, key, count, strconv.Atoi) }

func (r *reader) floats(key string, count int) []float64 {
	return list(r, key, count, func(word string) (float64, error) { return strconv.ParseFloat(word, 64) })
}

func (r *reader) int(key string) int { return append(r.ints(key, 1), 0)[0] }
