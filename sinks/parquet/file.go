package parquet

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"slices"

	"github.com/volley-inference/volley/internal/engine/parallel"
	"github.com/volley-inference/volley/internal/format"
	"github.com/volley-inference/volley/internal/format/parquet"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/wire"
	"github.com/volley-inference/volley/sinks/internal/spool"
)

const minWriteRows = 256

// file is one that is being built in memory.
type file struct {
	// fields may widen until there is a writer.
	fields []*table.Field
	data   bytes.Buffer
	writer *format.Writer
	// group is rows that are not yet written. The last of its batches are small ones that wait to be
	// joined, as each write to the library has a high cost of its own.
	group                []table.Batch
	groupBytes           int
	waiting, waitingRows int

	results  []stored
	isClosed bool
	// err puts the whole file in doubt.
	err error
	// name is set once it is staged, with so many of its results.
	name          string
	stagedResults int
}

// stored is a result that a file holds.
type stored struct {
	receipt
	rows int
	done func(error)
}

var errWritten = errors.New("the file's columns are written already")

// add leaves the file as it was if it cannot hold the entry.
func (f *file) add(e *spool.Entry, groupBytes int) error {
	fields, err := widen(f.fields, e.Fields)
	if err != nil {
		return err
	}
	isWider := !slices.Equal(fields, f.fields)
	if isWider && f.writer != nil {
		return errWritten
	}
	batches, err := conform(e.Fields, e.Batches, fields)
	group := f.group
	if err == nil && isWider {
		group, err = conform(f.fields, f.group, fields)
	}
	if err != nil {
		return err
	}
	f.fields = fields
	f.group = append(group, batches...)
	source, scope := e.Source()
	f.results = append(f.results, stored{receipt{scope, source.Sequence, source.Time.UnixNano()}, len(e.Rows), e.Done})
	f.waiting += len(batches)
	f.waitingRows += len(e.Rows)
	for _, batch := range batches {
		for i := range batch.Columns {
			f.groupBytes += batch.Columns[i].Size()
		}
	}
	if f.groupBytes >= groupBytes {
		f.writeGroup()
	} else if f.waitingRows >= minWriteRows {
		f.joinWaiting()
	}
	return nil
}

func (f *file) joinWaiting() {
	joined := len(f.group) - f.waiting
	batch, err := table.Concat(f.group[joined:], f.fields)
	f.err = cmp.Or(f.err, err)
	clear(f.group[joined:])
	// A copy lets go of the message that the rows came from.
	f.group = append(f.group[:joined], batch.CloneRows())
	f.waiting = 0
	f.waitingRows = 0
}

func (f *file) writeGroup() {
	if f.waiting > 0 {
		f.joinWaiting()
	}
	f.write(f.group)
	f.group = nil
	f.groupBytes = 0
}

func (f *file) write(group []table.Batch) {
	if f.writer == nil && f.err == nil {
		f.writer, f.err = newWriter(&f.data, f.fields)
	}
	if f.err == nil && len(group) > 0 {
		group, f.err = conform(f.fields, group, f.writer.Fields)
	}
	if f.err == nil && len(group) > 0 {
		f.err = f.writeSideBySide(group)
	}
}

// writeSideBySide makes two row groups of a large one, as a job's other cores are idle by then.
func (f *file) writeSideBySide(group []table.Batch) error {
	if len(group) < 2 || table.New(nil, nil, group...).Size() < maxGroupBytes/2 {
		return f.writer.Write(group...)
	}
	halves := [][]table.Batch{group[:len(group)/2], group[len(group)/2:]}
	sections := make([]format.Section, len(halves))
	err := parallel.Each(len(halves), func(i int) (err error) {
		sections[i], err = f.writer.Encode(halves[i]...)
		return err
	})
	for i := 0; i < len(sections) && err == nil; i++ {
		err = sections[i]()
	}
	return err
}

func newWriter(out io.Writer, fields []*table.Field) (*format.Writer, error) {
	metadata := []table.KeyValue{{Key: wire.MetaFormat, Value: wire.Format}}
	return format.NewWriter(out, fields, metadata, format.WriteOptions{Kind: format.Kind{Format: format.Parquet}})
}

func (f *file) close() error {
	if !f.isClosed {
		f.isClosed = true
		f.writeGroup()
		if f.err == nil {
			f.err = f.writer.Close()
		}
	}
	return f.err
}

// rewritten is a closed file with these fields, and only these of the results.
func (f *file) rewritten(fields []*table.Field, isWanted func(receipt) bool) (*file, error) {
	again := &file{fields: fields}
	var wanted []bool
	for _, r := range f.results {
		wanted = append(wanted, slices.Repeat([]bool{isWanted(r.receipt)}, r.rows)...)
		if isWanted(r.receipt) {
			again.results = append(again.results, r)
		}
	}
	chunks, err := parquet.Read(bytes.NewReader(f.data.Bytes()), int64(f.data.Len()), 1<<16)
	for err == nil && len(wanted) > 0 {
		var chunk table.Chunk
		if chunk, err = chunks.Next(); err == nil {
			err = again.addWanted(chunks.Fields, chunk.Batch, wanted)
			wanted = wanted[chunk.Rows:]
		}
	}
	return again, cmp.Or(err, again.close())
}

func (f *file) addWanted(fields []*table.Field, batch table.Batch, wanted []bool) error {
	var rows []table.Range
	for row := range batch.Rows {
		if wanted[row] {
			rows = table.AppendRow(rows, row)
		}
	}
	if rows == nil {
		return nil
	}
	batch, err := batch.Repeat(rows, table.MaxBytes)
	if err != nil {
		return err
	}
	group, err := conform(fields, []table.Batch{batch}, f.fields)
	if err == nil {
		f.write(group)
	}
	return err
}
