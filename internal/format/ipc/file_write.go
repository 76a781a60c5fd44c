package ipc

import (
	"errors"
	"io"

	flatbuffers "github.com/google/flatbuffers/go"

	"github.com/volley-inference/volley/internal/table"
)

// FileWriter writes the IPC file format, which allows each column a single
// dictionary. It merges those of all batches, and writes them last.
type FileWriter struct {
	out      io.Writer
	fields   []*table.Field
	metadata []table.KeyValue

	writer  Writer
	merger  table.Merger
	last    table.Batch
	pending []byte
	written int
	batches []int
}

// NewFileWriter starts a file, whose batches must have exactly these fields.
func NewFileWriter(out io.Writer, fields []*table.Field, metadata []table.KeyValue) *FileWriter {
	start := AppendSchema(appendPadded(nil, []byte(fileMagic)), fields, metadata)
	return &FileWriter{out: out, fields: fields, metadata: metadata, pending: start}
}

// Write adds a batch.
func (w *FileWriter) Write(batch table.Batch) (err error) {
	defer table.Catch(&err)
	w.last = w.merger.Merge(batch)
	start := len(w.pending)
	w.pending = w.writer.appendRecords(w.pending, w.last, -1)
	w.batches = w.appendBlock(w.batches, start)
	return w.flush()
}

// Checkpoint is what a FileWriter needs to go on with a file of Written bytes.
type Checkpoint struct {
	Written int
	Batches []int
	// Dictionaries is a stream of no rows.
	Dictionaries []byte
}

// Checkpoint describes the file so far, which must have a batch.
func (w *FileWriter) Checkpoint() (_ Checkpoint, err error) {
	defer table.Catch(&err)
	w.merger.Finish()
	empty := table.EmptyBatch(w.fields)
	shareDictionaries(empty.Columns, w.last.Columns)
	return Checkpoint{
		w.written, w.batches, AppendStream(nil, &table.Table{
			Schema:  &table.Schema{Fields: w.fields},
			Batches: []table.Batch{empty},
		}),
	}, nil
}

func shareDictionaries(to, from []table.Array) {
	for i := range to {
		to[i].Dictionary = from[i].Dictionary
		shareDictionaries(to[i].Children, from[i].Children)
	}
}

// Resume makes a new FileWriter go on from a checkpoint.
func (w *FileWriter) Resume(c Checkpoint) (err error) {
	defer table.Catch(&err)
	dictionaries, err := ParseOwn(c.Dictionaries)
	if err != nil || len(dictionaries.Batches) != 1 {
		return errors.Join(errors.New("the checkpoint is damaged"), err)
	}
	w.pending = nil
	w.written = c.Written
	w.batches = c.Batches
	w.last = w.merger.Merge(dictionaries.Batches[0])
	return nil
}

// Close writes the dictionaries and the footer. It does not close the output.
func (w *FileWriter) Close() (err error) {
	defer table.Catch(&err)
	if len(w.batches) == 0 {
		if err := w.Write(table.EmptyBatch(w.fields)); err != nil {
			return err
		}
	}
	w.merger.Finish()
	var starts, dictionaries []int
	w.pending = w.writer.appendDictionaries(w.pending, w.last, func(start int) { starts = append(starts, start) })
	for _, start := range starts {
		dictionaries = w.appendBlock(dictionaries, start)
	}

	b := flatbuffers.NewBuilder(1024)
	schema := buildSchema(b, w.fields, w.metadata)
	dictionaryList := buildLongs(b, dictionaries, 3)
	batchList := buildLongs(b, w.batches, 3)
	b.StartObject(4)
	b.PrependUOffsetTSlot(footerSchema, schema, 0)
	b.PrependUOffsetTSlot(footerDictionaries, dictionaryList, 0)
	b.PrependUOffsetTSlot(footerBatches, batchList, 0)
	b.PrependInt16Slot(footerVersion, version5, 0)
	b.Finish(b.EndObject())

	w.pending = append(w.writer.AppendEnd(w.pending), b.FinishedBytes()...)
	w.pending = append(le.AppendUint32(w.pending, uint32(len(b.FinishedBytes()))), fileMagic...)
	return w.flush()
}

// appendBlock notes the place and sizes of the message at pending[start:].
func (w *FileWriter) appendBlock(blocks []int, start int) []int {
	_, body, rest, _ := nextMessage(w.pending[start:])
	return append(blocks, w.written+start, len(w.pending)-start-len(body)-len(rest), len(body))
}

func (w *FileWriter) flush() error {
	n, err := w.out.Write(w.pending)
	w.written += n
	w.pending = w.pending[:0]
	return err
}
