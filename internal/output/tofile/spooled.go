package tofile

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/volley-inference/volley/internal/format"
	"github.com/volley-inference/volley/internal/format/ipc"
	"github.com/volley-inference/volley/internal/output/tosinks"
	"github.com/volley-inference/volley/internal/schema"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/result"
	"github.com/volley-inference/volley/internal/wire"
	"github.com/volley-inference/volley/internal/wire/stored"
	"github.com/volley-inference/volley/sinks"
)

// A job with sinks gathers its rows as an Arrow stream. This file reads that back.

func describeKept(fields []*table.Field) (columns []stored.Column) {
	for _, f := range fields {
		columns = append(columns, stored.Column{
			IsFromJSON: f.Is(table.FromJSON),
			IsFeature:  f.IsFeature,
			Words:      f.Words,
		})
	}
	return columns
}

func markAsJSON(f *table.Field) {
	f.Traits |= table.FromJSON
	for _, child := range f.Children {
		markAsJSON(child)
	}
}

// eachBatch gives the rows as they were written. It calls start before the first.
func (o *File) eachBatch(start func(*ipc.FileReader) error, visit func(table.Batch) error) error {
	content := bufio.NewReader(io.NewSectionReader(o.scratch.file, 0, o.scratch.bytes))
	reader, err := ipc.NewStreamReader(content, ipc.FileLimits)
	if err != nil {
		return err
	}
	for i, kept := range o.state.Kept {
		f := reader.Schema.Fields[i]
		f.IsFeature = kept.IsFeature
		f.Words = kept.Words
		if kept.IsFromJSON {
			markAsJSON(f)
		}
	}
	err = start(reader)
	for err == nil {
		var batch table.Batch
		if batch, err = reader.Next(); errors.Is(err, io.EOF) {
			return nil
		} else if err == nil {
			err = visit(batch)
		}
	}
	return err
}

func (o *File) asJob() tosinks.Job {
	job := tosinks.Job{ID: fmt.Sprintf("job:%d:%.8s", o.state.Began.UnixNano(), o.state.Settings)}
	header := map[string][]string{wire.HeaderModelVersion: {cmp.Or(o.state.Summary.ModelVersion,
		o.config.ModelVersion)}}
	job.Each = func(visit func(sinks.Result, *result.Table) error) error {
		var fields []*table.Field
		r := sinks.Result{
			Kept:   len(o.state.Kept),
			Source: sinks.Source{Sequence: 1, Time: o.state.Began},
			Header: header,
		}
		start := func(reader *ipc.FileReader) error {
			fields = reader.Schema.Fields
			return nil
		}
		return o.eachBatch(start, func(batch table.Batch) error {
			err := visit(r, &result.Table{Table: *table.New(fields, nil, batch), Kept: r.Kept})
			r.Source.Sequence += uint64(batch.Rows)
			return err
		})
	}
	return job
}

// convert writes the rows in the output's format.
func (o *File) convert(out io.Writer) error {
	buffer := bufio.NewWriter(out)
	var writer *format.Writer
	var fields []*table.Field
	var group []table.Batch
	rows, bytes := 0, 0
	start := func(reader *ipc.FileReader) (err error) {
		fields = reader.Schema.Fields
		writer, err = format.NewWriter(buffer, fields, reader.Metadata, o.config.Write)
		return err
	}
	err := o.eachBatch(start, func(batch table.Batch) error {
		batch, err := schema.Conform(fields, batch, writer.Fields)
		group = append(group, batch)
		rows += batch.Rows
		bytes += table.New(nil, nil, batch).Size()
		if err == nil && o.isLarge(rows, bytes) {
			err = writer.Write(group...)
			group, rows, bytes = nil, 0, 0
		}
		return err
	})
	if err == nil && len(group) > 0 {
		err = writer.Write(group...)
	}
	if err != nil {
		return err
	}
	o.state.Summary.Escaped = writer.Escaped
	return errors.Join(writer.Close(), buffer.Flush())
}
