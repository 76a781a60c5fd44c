// Package tofile is the output of a job: one file, in the order of the input, which can be resumed.
package tofile

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/volley-inference/volley/internal/files"
	"github.com/volley-inference/volley/internal/format"
	"github.com/volley-inference/volley/internal/format/ipc"
	"github.com/volley-inference/volley/internal/report/drift"
	"github.com/volley-inference/volley/internal/report/figures"
	"github.com/volley-inference/volley/internal/report/summary"
	"github.com/volley-inference/volley/internal/schema"
	"github.com/volley-inference/volley/internal/source/fromfiles"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/result"
)

const (
	// A checkpoint ends a row group. Groups grow with the rows written, so that a
	// kill costs a small share of a small job and a large job has large groups.
	checkpointShare = 16
	maxGroupRows    = 1 << 18
	maxGroupBytes   = 32 << 20
	// meteredGroupAge ends a group sooner where calls cost money.
	meteredGroupAge = 2 * time.Second
	// maxWaitingBytes bounds the failed rows that wait for the model's columns to show.
	maxWaitingBytes = 64 << 20
)

// scored is a chunk with its result.
type scored struct {
	*fromfiles.Chunk
	version string
	// result is a copy, and so the output's to keep.
	result  *result.Table
	summary *summary.Summary
	// sample is for Config.Collect.
	sample drift.Sample
	// locate names a row of the result for people, and isSelected says that its scores are among the kept columns.
	locate     func(row int) string
	isSelected bool
}

// File is the job's, while it is being written.
type File struct {
	config Config
	// scratch is nil for standard output alone.
	scratch *scratch
	state   state

	buffer   *bufio.Writer
	writer   *format.Writer
	sections sections
	// waiting holds results until the columns of the file are known.
	waiting               []scored
	waitingBytes          int
	groupRows, groupBytes int
	groupBegan            time.Time
	// Usage is that of all runs so far.
	Usage func() figures.Usage
	// verified says that this run has had scores of the state's version.
	verified bool
}

// Open takes up what an earlier run of the same job has left. The caller closes the File.
func Open(ctx context.Context, config Config) (*File, error) {
	o := &File{config: config, state: config.newState()}
	out := config.Stdout
	if config.Output != "" || config.Sinks != nil {
		if files.IsS3(config.Output) {
			if err := files.CheckWritable(ctx, config.Output); err != nil {
				return nil, err
			}
		}
		var err error
		o.scratch, err = openScratch(config)
		if err != nil {
			return nil, err
		}
		o.state, err = o.scratch.recover(ctx, config)
		if err != nil {
			o.Close()
			return nil, err
		}
		out = o.scratch
	}
	o.buffer = bufio.NewWriterSize(out, 256<<10)
	if o.state.Writer == nil {
		return o, nil
	}
	config.Log.Info("resuming", "rows_done", o.state.Summary.Rows)
	o.state.Summary.Resumed = o.state.Summary.Rows
	written, err := ipc.ParseOwn(o.state.Schema)
	if err == nil && !o.state.IsScored {
		err = o.start(written.Schema.Fields, written.Metadata)
	}
	if err != nil {
		o.Close()
		return nil, fmt.Errorf("resuming: %w; remove %s to start afresh", err, o.scratch.folder)
	}
	return o, nil
}

// Restart drops what an earlier run wrote.
func (o *File) Restart() error {
	*o = File{config: o.config, scratch: o.scratch, state: o.config.newState(), buffer: o.buffer}
	o.buffer.Reset(o.scratch)
	return o.scratch.reset()
}

func (o *File) start(fields []*table.Field, metadata []table.KeyValue) (err error) {
	options := o.config.partial()
	options.Resume = o.state.Writer
	o.state.Schema = ipc.AppendSchema(nil, fields, metadata)
	o.writer, err = format.NewWriter(o.buffer, fields, metadata, options)
	if err == nil {
		o.writer.Escaped += o.state.Summary.Escaped
	}
	return err
}

func (o *File) add(s scored) error {
	hasScores := s.summary.Failed+s.summary.SkippedRows < s.summary.Rows
	if hasScores {
		if err := o.checkVersion(s.version); err != nil {
			return err
		}
	}
	if o.writer != nil {
		return o.write(s)
	}
	o.waiting = append(o.waiting, s)
	o.waitingBytes += s.result.Size()
	if hasScores || o.waitingBytes > maxWaitingBytes {
		return o.startAndWriteWaiting()
	}
	return nil
}

func (o *File) checkVersion(version string) error {
	switch known := &o.state.Summary.ModelVersion; {
	case *known == "" || *known == version:
		*known = version
		o.verified = true
		return nil
	case !o.verified:
		return ErrOutdated
	default:
		return fmt.Errorf("the model changed from version %q to %q in the middle of the job; "+
			"run it again, with a version in --model if that may recur", *known, version)
	}
}

// startAndWriteWaiting starts the file with the columns of the latest result.
func (o *File) startAndWriteWaiting() error {
	last := o.waiting[len(o.waiting)-1].result
	fields := o.columnsFor(last)
	if o.config.Sinks != nil {
		o.state.Kept = describeKept(fields[:len(fields)-(len(last.Schema.Fields)-last.Kept)])
	}
	if err := o.start(fields, o.withOrigin(last.Metadata)); err != nil {
		return err
	}
	for _, s := range o.waiting {
		if err := o.write(s); err != nil {
			return err
		}
	}
	o.waiting = nil
	return nil
}

func (o *File) write(s scored) error {
	first := 0
	for _, batch := range s.result.Batches {
		batch = relabel(s.locate, s.result, batch, first, o.state.Summary.Rows)
		conformed, err := o.conform(s, batch)
		if err != nil {
			return err
		}
		o.sections.gather(conformed)
		first += batch.Rows
	}
	if o.config.Watch != nil {
		if err := o.config.Watch(Rows{s.result, s.locate}); err != nil {
			return err
		}
	}
	if o.config.Collect != nil {
		o.config.Collect(s.sample)
	}
	o.noteFirstScores(s)
	o.state.Summary.Add(s.summary)
	o.state.Next = s.End()
	o.groupRows += s.result.Rows()
	o.groupBytes += s.result.Size()
	if o.isGroupFull() {
		return o.endGroup()
	}
	if o.sections.gatheredBytes >= o.writer.SectionBytes {
		return o.endSection(nil)
	}
	return nil
}

func (o *File) conform(s scored, batch table.Batch) (table.Batch, error) {
	conformed, err := schema.Conform(s.result.Schema.Fields, batch, o.writer.Fields)
	if err == nil {
		return conformed, nil
	}
	if err := o.widenFor(s.result); err != nil {
		return batch, err
	}
	conformed, err = schema.Conform(s.result.Schema.Fields, batch, o.writer.Fields)
	switch {
	case err == nil:
		return conformed, nil
	case o.state.Summary.Resumed > 0:
		// The earlier run has read the columns as other types.
		return batch, ErrOtherColumns
	}
	return batch, fmt.Errorf("%s: %w; keep only columns that all inputs share with --keep, or score them apart",
		s.Label, err)
}

func (o *File) isGroupFull() bool {
	isLargeShare := o.groupRows > 0 && int64(o.groupRows)*checkpointShare >= o.state.Summary.Rows
	isOld := time.Since(o.groupBegan) >= meteredGroupAge && o.config.IsMetered
	return isLargeShare || isOld || o.isGroupLarge()
}

func (o *File) isGroupLarge() bool { return o.isLarge(o.groupRows, o.groupBytes) }

func (o *File) isLarge(rows, bytes int) bool {
	return rows >= maxGroupRows || bytes >= min(maxGroupBytes, o.config.MaxBytes/2)
}

// relabel makes errors name their place in the file, and _row count through the
// whole input. The batch starts at row first of the result.
func relabel(locate func(int) string, part *result.Table, batch table.Batch, first int, rowsBefore int64) table.Batch {
	last := len(batch.Columns) - 1
	decoupled := part.IsDecoupled()
	reasons := &batch.Columns[last]
	if reasons.Nulls == batch.Rows && !decoupled {
		return batch
	}
	var located, numbers table.Array
	located.Reset(reasons.Field)
	numbers.Reset(batch.Columns[max(0, last-1)].Field)
	for at := range batch.Rows {
		row := first + at
		if decoupled {
			row = int(batch.Columns[last-1].Int(at))
			numbers.AppendFixed(binary.LittleEndian.AppendUint64(nil, uint64(rowsBefore+int64(row))))
		}
		if reasons.Marked(at) {
			located.AppendBytes(fmt.Appendf(nil, "%s: %s", locate(row), reasons.Bytes(at)))
		} else {
			located.AppendNulls(1)
		}
	}
	batch.Columns = slices.Clone(batch.Columns)
	batch.Columns[last] = located
	if decoupled {
		batch.Columns[last-1] = numbers
	}
	return batch
}

// endGroup has a checkpoint follow the rows so far.
func (o *File) endGroup() error {
	o.groupRows = 0
	o.groupBytes = 0
	o.groupBegan = time.Now()
	o.state.Summary.Usage = o.Usage()
	checkpoint := o.state
	checkpoint.Summary = o.state.Summary.Clone()
	return o.endSection(&checkpoint)
}

// save takes the state as it was at the last row that the file has.
func (o *File) save(checkpoint state) (err error) {
	o.state.Summary.Escaped = o.writer.Escaped
	o.state.Writer, err = o.writer.Checkpoint()
	if err != nil {
		return err
	}
	if err := o.buffer.Flush(); err != nil || o.scratch == nil {
		return err
	}
	checkpoint.Summary.Escaped = o.writer.Escaped
	checkpoint.Writer = o.state.Writer
	return o.scratch.save(checkpoint)
}

// Explain says what became of the work done so far.
func (o *File) Explain(err error) error {
	if errors.Is(err, context.Canceled) {
		err = errors.New("interrupted")
	}
	if o.scratch != nil && o.scratch.saved {
		return fmt.Errorf("%w\nThe work so far is kept in %s; with the same input, the same command goes on from there",
			err, o.scratch.folder)
	}
	return err
}

// Close keeps only what can be resumed.
func (o *File) Close() {
	if o.scratch != nil {
		o.scratch.close()
	}
}

// State is that of the rows that have been added.
func (o *File) State() *state { return &o.state }

// noteFirstScores keeps some, by which a later run can tell whether it has the same model.
func (o *File) noteFirstScores(s scored) {
	const maxRows, maxBytes = 64, 32 << 10
	bytes, first := 0, s.result.Kept
	if s.isSelected {
		first = 0
	}
	for row := range s.result.All() {
		if o.state.Summary.Rows > 0 || len(o.state.FirstScores) == maxRows || bytes > maxBytes {
			return
		}
		var text []byte
		if !row.Failed() {
			text = table.AppendJSONObject(nil, row.Columns[first:], row.At)
		}
		o.state.FirstScores = append(o.state.FirstScores, string(text))
		bytes += len(text)
	}
}
