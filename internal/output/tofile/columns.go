package tofile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/volley-inference/volley/internal/format"
	"github.com/volley-inference/volley/internal/format/ipc"
	"github.com/volley-inference/volley/internal/schema"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/result"
	"github.com/volley-inference/volley/internal/wire"
)

// columnsFor gives those of the file, from the first result that has scores.
func (o *File) columnsFor(r *result.Table) []*table.Field {
	fields := slices.Clone(r.Schema.Fields)
	if o.config.Kept != nil {
		own := fields[r.Kept:]
		clashes := func(kept *table.Field) bool {
			return slices.ContainsFunc(own, func(f *table.Field) bool { return f.Name == kept.Name })
		}
		return append(slices.DeleteFunc(slices.Clone(o.config.Kept), clashes), own...)
	}
	for i, f := range fields {
		if o.config.HasManyInputs {
			// Another file may have nulls, or other layouts and dictionaries.
			fields[i] = table.Plain(f, false)
			fields[i].Nullable = true
		}
	}
	return fields
}

// withOrigin says what has scored the rows, in place of what an input says of its own.
func (o *File) withOrigin(metadata []table.KeyValue) []table.KeyValue {
	origin := []table.KeyValue{
		{Key: wire.MetaModel, Value: o.config.Model},
		{Key: wire.MetaModelVersion, Value: cmp.Or(o.state.Summary.ModelVersion, o.config.ModelVersion)},
		{Key: wire.MetaVersion, Value: o.config.Version},
	}
	isOrigin := func(entry table.KeyValue) bool {
		return slices.ContainsFunc(origin, func(own table.KeyValue) bool { return own.Key == entry.Key })
	}
	return append(slices.DeleteFunc(slices.Clone(metadata), isOrigin), origin...)
}

// widenFor gives the file the types of a result whose outputs have widened. That is
// for a model that declares none, and has answered with integers so far, and for JSON that a step has added.
func (o *File) widenFor(r *result.Table) error {
	written, err := ipc.ParseOwn(o.state.Schema)
	if err != nil {
		return err
	}
	fields := slices.Clone(written.Schema.Fields)
	for i, at := range table.Places(r.Schema.Fields, fields) {
		switch f := r.Schema.Fields[i]; {
		case at < 0 || fields[at].Holds(f):
		case f.Meta(wire.OutputKey) != "" && f.Kind != table.Null:
			fields[at] = f
		case o.config.HasSteps:
			fields[at] = cmp.Or(schema.Wider(table.Plain(fields[at], false), table.Plain(f, false)), fields[at])
		}
	}
	switch {
	case slices.Equal(fields, written.Schema.Fields):
		return nil
	case !o.config.partial().Format.IsBinary() || o.config.Stdout == io.Discard:
		if err := errors.Join(o.endGroup(), o.Flush()); err != nil {
			return err
		}
		return o.start(fields, written.Metadata)
	case o.scratch == nil:
		return errors.New("an output of the model now needs a wider type than was written to standard output; " +
			"give --output, or have the model declare its outputs")
	}
	return o.rewrite(fields, written.Metadata)
}

// rewrite copies what was written so far to a new file of these fields.
func (o *File) rewrite(fields []*table.Field, metadata []table.KeyValue) error {
	if err := errors.Join(o.addAllRows(), o.writer.Close(), o.buffer.Flush()); err != nil {
		return err
	}
	written, err := o.scratch.setAside()
	if err != nil {
		return err
	}
	defer o.scratch.dropAside()
	reader, err := format.Open(written, format.ReadOptions{})
	if err != nil {
		return err
	}
	defer reader.Close()
	o.state.Writer = nil
	if err := o.start(fields, metadata); err != nil {
		return err
	}
	for {
		chunk, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return o.addAllRows()
		} else if err != nil {
			return err
		}
		batch, err := schema.Conform(reader.Fields, chunk.Batch, o.writer.Fields)
		if err != nil {
			return fmt.Errorf("an output of the model now needs a wider type, but %w", err)
		}
		if err := o.writeToGroup(batch); err != nil {
			return err
		}
	}
}

// writeToGroup ends row groups, but saves no state: the file is not yet where that says.
func (o *File) writeToGroup(batch table.Batch) error {
	o.sections.gather(batch)
	o.groupRows += batch.Rows
	o.groupBytes += table.New(o.writer.Fields, nil, batch).Size()
	if !o.isGroupLarge() {
		return nil
	}
	o.groupRows = 0
	o.groupBytes = 0
	return o.endSection(nil)
}
