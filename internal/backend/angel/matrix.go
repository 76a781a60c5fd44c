package angel

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
)

const (
	maxMetaBytes = 64 << 20
	maxLineBytes = 1 << 20
	// maxWeights bounds the values of all matrices together.
	maxWeights = 1 << 28
)

type matrixMeta struct {
	Format     string               `json:"formatClassName"`
	Partitions map[string]partition `json:"partMetas"`
}

type partition struct {
	File        string `json:"fileName"`
	Offset      int64
	StartRow    int
	StartColumn int64 `json:"startCol"`
	Columns     int   `json:"saveColNum"`
	Rows        map[int]struct {
		Elements int `json:"elementNum"`
	} `json:"rowMetas"`
}

// visitor takes one value of a matrix. A key is an int64 whatever the model's own
// key type, so that none can be stored under one width and sought under another.
type visitor func(row int, key int64, value float64) error

func readLimited(folder fs.FS, name string) ([]byte, error) {
	file, err := folder.Open(name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, maxMetaBytes+1))
	if len(data) > maxMetaBytes {
		return nil, fmt.Errorf("%s is larger than %d MiB", name, maxMetaBytes>>20)
	}
	return data, err
}

// readMatrix visits the first rows. Those after them are the optimiser's state.
func (l *loader) readMatrix(name string, rows int, visit visitor) error {
	data, err := readLimited(l.folder, path.Join(name, "meta"))
	if err != nil {
		return err
	}
	var meta matrixMeta
	// Four bytes of length come before the JSON.
	if len(data) < 4 || json.Unmarshal(data[4:], &meta) != nil || len(meta.Partitions) == 0 {
		return fmt.Errorf("%s/meta is damaged", name)
	}
	format := meta.Format[strings.LastIndex(meta.Format, ".")+1:]
	for _, id := range slices.Sorted(maps.Keys(meta.Partitions)) {
		p := meta.Partitions[id]
		if err := l.readPartition(path.Join(name, p.File), format, p, rows, visit); err != nil {
			return fmt.Errorf("%s/%s: %w", name, p.File, err)
		}
	}
	return nil
}

func (l *loader) readPartition(name, format string, p partition, rows int, visit visitor) error {
	file, err := l.folder.Open(name)
	if err != nil {
		return errors.Unwrap(err)
	}
	defer func() { _ = file.Close() }()
	// Lines are counted, since the lengths in meta are wrong after a change of line ends.
	lines := &lineReader{loader: l, Reader: bufio.NewReaderSize(file, maxLineBytes), visit: visit}
	if seeker, ok := file.(io.Seeker); ok && p.Offset > 0 {
		if _, err := seeker.Seek(p.Offset, io.SeekStart); err != nil {
			return err
		}
	}
	switch format {
	case "TextColumnFormat":
		return lines.readColumns(p, rows)
	case "ValueTextRowFormat":
		return lines.readRows(p, rows, 1)
	case "ColIdValueTextRowFormat":
		return lines.readRows(p, rows, 2)
	case "RowIdColIdValueTextRowFormat":
		return lines.readRows(p, rows, 3)
	}
	return fmt.Errorf("its format, %q, is not supported; save the model in a text format", format)
}

type lineReader struct {
	*loader
	*bufio.Reader
	visit  visitor
	number int
}

func (r *lineReader) next(least int) ([]string, error) {
	r.number++
	line, err := r.ReadSlice('\n')
	if errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("it is cut short at line %d; copy it again", r.number)
	}
	cells := strings.Split(strings.TrimSpace(string(line)), ",")
	if err == nil && len(cells) < least {
		err = r.damaged()
	}
	return cells, err
}

func (r *lineReader) damaged() error {
	return fmt.Errorf("line %d is damaged, or is not separated by commas", r.number)
}

func (r *lineReader) emit(row int, keyText, valueText string) error {
	key, keyErr := strconv.ParseInt(keyText, 10, 64)
	value, err := strconv.ParseFloat(valueText, r.bits)
	if cmp.Or(keyErr, err) != nil || math.IsNaN(value) || math.IsInf(value, 0) {
		return r.damaged()
	}
	r.weights++
	if r.weights > maxWeights {
		return fmt.Errorf("the model has more than %d weights", maxWeights)
	}
	return r.visit(row, key, value)
}

func (r *lineReader) readColumns(p partition, rows int) error {
	for range p.Columns {
		cells, err := r.next(1 + rows)
		for row := 0; row < rows && err == nil; row++ {
			err = r.emit(row, cells[0], cells[1+row])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// readRows takes lines of so many cells: [row,][key,]value.
func (r *lineReader) readRows(p partition, rows, width int) error {
	for _, row := range slices.Sorted(maps.Keys(p.Rows)) {
		for i := 0; row < rows && i < p.Rows[row].Elements; i++ {
			cells, err := r.next(width)
			if err != nil {
				return err
			}
			if row < 0 || len(cells) != width || width == 3 && cells[0] != strconv.Itoa(row) {
				return r.damaged()
			}
			key := strconv.FormatInt(p.StartColumn+int64(i), 10)
			if width > 1 {
				key = cells[width-2]
			}
			if err := r.emit(row, key, cells[width-1]); err != nil {
				return err
			}
		}
	}
	return nil
}

// readVector reads a matrix of one row that has every value.
func (l *loader) readVector(name string, size int) ([]float64, error) {
	values := map[int64]float64{}
	err := l.readMatrix(name, 1, func(_ int, key int64, value float64) error {
		values[key] = value
		if key < 0 || key >= int64(size) {
			return fmt.Errorf("it has a value at %d, and graph.json leaves room for %d", key, size)
		}
		return nil
	})
	if err == nil && len(values) != size {
		err = fmt.Errorf("%s has %d values, and graph.json needs %d", name, len(values), size)
	}
	vector := make([]float64, len(values))
	for i := range vector {
		vector[i] = values[int64(i)]
	}
	return vector, err
}
