package job

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/volley-inference/volley/internal/figures"
	"github.com/volley-inference/volley/internal/files"
	"github.com/volley-inference/volley/internal/format"
	"github.com/volley-inference/volley/internal/format/ipc"
	"github.com/volley-inference/volley/internal/result"
	"github.com/volley-inference/volley/internal/table"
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
	*chunk
	version string
	// result is a copy, and so the output's to keep.
	result     *result.Table
	histogram  *Histogram
	comparison *Comparison
	// hasScores is false if every row has failed.
	hasScores bool
}

// output is the job's file, while it is being written.
type output struct {
	config Config
	// kept is survey.kept.
	kept []*table.Field
	// scratch is nil for standard output.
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
	// usage is that of all runs so far.
	usage func() figures.Usage
	// keptCount is how many of the columns come from the input, unless the job was resumed.
	keptCount int
	// verified says that this run has had scores of the state's version.
	verified bool
}

func openOutput(ctx context.Context, config Config, kept []*table.Field) (*output, error) {
	o := &output{config: config, kept: kept, state: newState(config)}
	out := config.Stdout
	if config.Output != "" {
		if files.IsS3(config.Output) {
			if err := files.CheckWritable(ctx, config.Output); err != nil {
				return nil, err
			}
		}
		var err error
		o.scratch, err = openScratch(config.Output)
		if err != nil {
			return nil, fmt.Errorf("--output %s: %w", config.Output, err)
		}
		o.state, err = o.scratch.recover(o.state, config.Log)
		if err != nil {
			o.close()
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
	schema, err := ipc.ParseOwn(o.state.Schema)
	if err == nil {
		err = o.start(schema.Schema.Fields, schema.Metadata)
	}
	if err != nil {
		o.close()
		return nil, fmt.Errorf("resuming: %w; remove %s to start afresh", err, o.scratch.folder)
	}
	return o, nil
}

// restart drops what an earlier run wrote.
func (o *output) restart() error {
	*o = output{config: o.config, kept: o.kept, scratch: o.scratch, state: newState(o.config), buffer: o.buffer}
	o.buffer.Reset(o.scratch)
	return o.scratch.reset()
}

func (o *output) start(fields []*table.Field, metadata []table.KeyValue) (err error) {
	options := o.config.Write
	options.Resume = o.state.Writer
	o.state.Schema = ipc.AppendSchema(nil, fields, metadata)
	o.writer, err = format.NewWriter(o.buffer, fields, metadata, options)
	if err == nil {
		o.writer.Escaped += o.state.Summary.Escaped
	}
	return err
}

func (o *output) add(s scored) error {
	if s.hasScores {
		if err := o.checkVersion(s.version); err != nil {
			return err
		}
	}
	if o.writer != nil {
		return o.write(s)
	}
	o.waiting = append(o.waiting, s)
	o.waitingBytes += s.result.Size()
	if s.hasScores || o.waitingBytes > maxWaitingBytes {
		return o.startAndWriteWaiting()
	}
	return nil
}

func (o *output) checkVersion(version string) error {
	switch known := &o.state.Summary.ModelVersion; {
	case *known == "" || *known == version:
		*known = version
		o.verified = true
		return nil
	case !o.verified:
		return errOutdated
	default:
		return fmt.Errorf("the model changed from version %q to %q in the middle of the job; "+
			"run it again, with a version in --model if that may recur", *known, version)
	}
}

// startAndWriteWaiting starts the file with the columns of the latest result.
func (o *output) startAndWriteWaiting() error {
	last := o.waiting[len(o.waiting)-1].result
	fields := o.columnsFor(last)
	o.keptCount = len(fields) - (len(last.Schema.Fields) - last.Kept)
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

func (o *output) write(s scored) error {
	summary := &o.state.Summary
	first := 0
	var written []table.Batch
	for _, batch := range s.result.Batches {
		batch = relabel(s.chunk, s.result, batch, first, summary.Rows)
		conformed, err := o.conform(s, batch)
		if err != nil {
			return err
		}
		o.sections.gather(conformed)
		written = append(written, conformed)
		first += batch.Rows
	}
	if err := o.passOn(s, written); err != nil {
		return err
	}
	summary.add(s)
	o.state.Next = s.end()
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

// passOn gives the Receiver the rows as the file has them.
func (o *output) passOn(s scored, batches []table.Batch) error {
	if o.config.Receiver == nil {
		return nil
	}
	t := &result.Table{Table: *table.New(o.writer.Fields, nil, batches...), Kept: o.keptCount}
	return o.config.Receiver.Receive(Rows{Table: t, Before: o.state.Summary.Rows, Version: s.version, Locate: s.locate})
}

func (o *output) conform(s scored, batch table.Batch) (table.Batch, error) {
	conformed, err := conform(s.result.Schema.Fields, batch, o.writer.Fields)
	if err == nil {
		return conformed, nil
	}
	if err := o.widenFor(s.result); err != nil {
		return batch, err
	}
	conformed, err = conform(s.result.Schema.Fields, batch, o.writer.Fields)
	switch {
	case err == nil:
		return conformed, nil
	case o.state.Summary.Resumed > 0:
		// An older worker has read the columns as other types.
		return batch, errOtherColumns
	}
	return batch, fmt.Errorf("%s: %w; keep only columns that all inputs share with --keep, or score them apart",
		s.label, err)
}

func (o *output) isGroupFull() bool {
	isLargeShare := o.groupRows > 0 && int64(o.groupRows)*checkpointShare >= o.state.Summary.Rows
	isOld := time.Since(o.groupBegan) >= meteredGroupAge && isMetered(o.config.Pipeline)
	return isLargeShare || isOld || o.isGroupLarge()
}

func (o *output) isGroupLarge() bool {
	return o.groupRows >= maxGroupRows || o.groupBytes >= min(maxGroupBytes, o.config.Pipeline.Memory/16)
}

// relabel makes errors name their place in the file, and _row count through the
// whole input. The batch starts at row first of the result.
func relabel(c *chunk, part *result.Table, batch table.Batch, first int, rowsBefore int64) table.Batch {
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
			located.AppendBytes(fmt.Appendf(nil, "%s: %s", c.locate(row), reasons.Bytes(at)))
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
func (o *output) endGroup() error {
	o.groupRows = 0
	o.groupBytes = 0
	o.groupBegan = time.Now()
	o.state.Summary.Usage = o.usage()
	checkpoint := o.state
	checkpoint.Summary = o.state.Summary.clone()
	return o.endSection(&checkpoint)
}

// save takes the state as it was at the last row that the file has.
func (o *output) save(checkpoint state) (err error) {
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

func (o *output) finish(ctx context.Context) error {
	if o.writer == nil {
		if len(o.waiting) == 0 {
			return errors.New("there is no input")
		}
		if err := o.startAndWriteWaiting(); err != nil {
			return err
		}
	}
	if err := o.addAllRows(); err != nil {
		return err
	}
	if o.config.Receiver != nil {
		if err := o.config.Receiver.Finish(&o.state.Summary); err != nil {
			return err
		}
	}
	if err := o.writer.Close(); err != nil {
		return err
	}
	o.state.Summary.Escaped = o.writer.Escaped
	if err := o.buffer.Flush(); err != nil || o.scratch == nil {
		return err
	}
	summary := &o.state.Summary
	hasNoScore := summary.Scored == 0 && !o.config.MaxFailed.Allows(summary)
	if hasNoScore && files.Exists(ctx, o.config.Output) {
		summary.OutputKept = true
		return o.scratch.reset()
	}
	return o.scratch.publish(ctx, o.config.Output)
}

// explain says what became of the work done so far.
func (o *output) explain(err error) error {
	if errors.Is(err, context.Canceled) {
		err = errors.New("interrupted")
	}
	if o.scratch != nil && o.scratch.saved {
		return fmt.Errorf("%w\nThe work so far is kept in %s; with the same input, the same command goes on from there",
			err, o.scratch.folder)
	}
	return err
}

func (o *output) close() {
	if o.scratch != nil {
		o.scratch.close()
	}
}
