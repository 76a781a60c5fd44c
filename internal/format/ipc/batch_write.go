package ipc

import (
	"slices"

	flatbuffers "github.com/google/flatbuffers/go"

	"github.com/volley-inference/volley/internal/table"
)

// Writer writes the batches of one stream after another. The zero value is ready.
type Writer struct {
	builder *flatbuffers.Builder
	// written holds, by id, the dictionaries that the stream's reader has.
	written []*table.Array
	nextID  int

	nodes, heapCounts []int
	buffers           [][]byte
}

// AppendStream appends a whole stream.
func AppendStream(dst []byte, stream *table.Table) []byte {
	var w Writer
	dst = AppendSchema(dst, stream.Schema.Fields, stream.Metadata)
	for _, batch := range stream.Batches {
		dst = w.AppendBatch(dst, batch)
	}
	return w.AppendEnd(dst)
}

// AppendBatch appends a batch, after those of its dictionaries that are new.
func (w *Writer) AppendBatch(dst []byte, batch table.Batch) []byte {
	return w.appendRecords(w.appendDictionaries(dst, batch, nil), batch, -1)
}

// AppendEnd ends the stream, and readies the Writer for another.
func (w *Writer) AppendEnd(dst []byte) []byte {
	clear(w.written)
	w.written = w.written[:0]
	return le.AppendUint64(dst, marker)
}

// appendDictionaries tells each, if set, where in dst each message starts.
func (w *Writer) appendDictionaries(dst []byte, batch table.Batch, each func(start int)) []byte {
	w.nextID = 0
	for i := range batch.Columns {
		dst = w.appendDictionariesOf(dst, &batch.Columns[i], each)
	}
	return dst
}

func (w *Writer) appendDictionariesOf(dst []byte, a *table.Array, each func(start int)) []byte {
	for i := range a.Children {
		dst = w.appendDictionariesOf(dst, &a.Children[i], each)
	}
	if a.Dictionary == nil {
		return dst
	}
	dst = w.appendDictionariesOf(dst, a.Dictionary, each)
	id := w.nextID
	w.nextID++
	if id == len(w.written) {
		w.written = append(w.written, nil)
	}
	if w.written[id] == a.Dictionary {
		return dst
	}
	w.written[id] = a.Dictionary
	if each != nil {
		each(len(dst))
	}
	return w.appendRecords(dst, table.Batch{Rows: a.Dictionary.Len, Columns: []table.Array{*a.Dictionary}}, id)
}

// appendRecords writes a record batch or, if id is not negative, a dictionary.
func (w *Writer) appendRecords(dst []byte, batch table.Batch, id int) []byte {
	w.nodes = w.nodes[:0]
	w.heapCounts = w.heapCounts[:0]
	w.buffers = w.buffers[:0]
	for i := range batch.Columns {
		w.collect(&batch.Columns[i])
	}
	if w.builder == nil {
		w.builder = flatbuffers.NewBuilder(1024)
	}
	b := w.builder
	b.Reset()
	kind := kindBatch
	header, bodySize := w.buildHeader(batch.Rows)
	if id >= 0 {
		b.StartObject(2)
		b.PrependInt64Slot(dictionaryID, int64(id), 0)
		b.PrependUOffsetTSlot(dictionaryData, header, 0)
		kind = kindDictionary
		header = b.EndObject()
	}
	dst = appendMessage(dst, b, kind, header, bodySize)
	for _, buffer := range w.buffers {
		dst = appendPadded(dst, buffer)
	}
	clear(w.buffers)
	return dst
}

func (w *Writer) collect(a *table.Array) {
	w.nodes = append(w.nodes, a.Len, a.Nulls)
	if a.Field.Layout() == table.LayoutViews {
		w.heapCounts = append(w.heapCounts, len(a.Heap))
	}
	w.buffers = a.AppendBuffers(w.buffers)
	for i := range a.Children {
		w.collect(&a.Children[i])
	}
}

func (w *Writer) buildHeader(rows int) (header offset, bodySize int) {
	b := w.builder
	for _, buffer := range w.buffers {
		bodySize += padded(len(buffer))
	}
	b.StartVector(16, len(w.buffers), 8)
	end := bodySize
	for _, buffer := range slices.Backward(w.buffers) {
		end -= padded(len(buffer))
		b.PlaceInt64(int64(len(buffer)))
		b.PlaceInt64(int64(end))
	}
	buffers := b.EndVector(len(w.buffers))
	nodes := buildLongs(b, w.nodes, 2)
	var heapCounts offset
	if len(w.heapCounts) > 0 {
		heapCounts = buildLongs(b, w.heapCounts, 1)
	}
	b.StartObject(5)
	b.PrependInt64Slot(batchRows, int64(rows), 0)
	b.PrependUOffsetTSlot(batchNodes, nodes, 0)
	b.PrependUOffsetTSlot(batchBuffers, buffers, 0)
	b.PrependUOffsetTSlot(batchHeapCounts, heapCounts, 0)
	return b.EndObject(), bodySize
}

// buildLongs builds a vector of structs that are perItem 64-bit integers each.
func buildLongs(b *flatbuffers.Builder, values []int, perItem int) offset {
	b.StartVector(8, len(values), 8)
	for _, value := range slices.Backward(values) {
		b.PlaceInt64(int64(value))
	}
	return b.EndVector(len(values) / perItem)
}

// appendMessage frames a header, and leaves room for the body and an end marker.
func appendMessage(dst []byte, b *flatbuffers.Builder, kind int, header offset, bodySize int) []byte {
	b.StartObject(4)
	b.PrependInt64Slot(messageBodySize, int64(bodySize), 0)
	b.PrependUOffsetTSlot(messageHeader, header, 0)
	b.PrependInt16Slot(messageVersion, version5, 0)
	b.PrependByteSlot(messageKind, byte(kind), 0)
	b.Finish(b.EndObject())

	size := padded(len(b.FinishedBytes()))
	dst = slices.Grow(dst, prefixSize+size+bodySize+prefixSize)
	dst = le.AppendUint32(le.AppendUint32(dst, marker), uint32(size))
	return appendPadded(dst, b.FinishedBytes())
}

func padded(size int) int { return (size + 7) &^ 7 }

func appendPadded(dst, data []byte) []byte {
	return append(append(dst, data...), zeros[:padded(len(data))-len(data)]...)
}
