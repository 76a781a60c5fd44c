package job

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/volley-inference/volley/internal/drift"
	"github.com/volley-inference/volley/internal/format"
	"github.com/volley-inference/volley/internal/format/ipc"
	"github.com/volley-inference/volley/internal/result"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/wire"
)

// columnsFor gives those of the file, from the first result that has scores.
func (o *output) columnsFor(r *result.Table) []*table.Field {
	fields := slices.Clone(r.Schema.Fields)
	if o.kept != nil {
		own := fields[r.Kept:]
		clashes := func(kept *table.Field) bool {
			return slices.ContainsFunc(own, func(f *table.Field) bool { return f.Name == kept.Name })
		}
		return append(slices.DeleteFunc(slices.Clone(o.kept), clashes), own...)
	}
	for i, f := range fields {
		if len(o.config.Sources) > 1 {
			// Another file may have nulls, or other layouts and dictionaries.
			fields[i] = table.Plain(f, false)
			fields[i].Nullable = true
		}
	}
	return fields
}

// withOrigin says what has scored the rows, in place of what an input says of its own.
func (o *output) withOrigin(metadata []table.KeyValue) []table.KeyValue {
	// The address of a model may hold a secret, and its name does not.
	name := o.config.Pipeline.Name
	version := o.state.Summary.ModelVersion
	if m := o.config.Pipeline.Model; m != nil {
		name = m.Spec().Name
		version = cmp.Or(version, m.Spec().Version)
	}
	origin := []table.KeyValue{
		{Key: wire.MetaModel, Value: name},
		{Key: wire.MetaModelVersion, Value: version},
		{Key: wire.MetaVersion, Value: o.config.Version},
	}
	isOrigin := func(entry table.KeyValue) bool {
		return slices.ContainsFunc(origin, func(own table.KeyValue) bool { return own.Key == entry.Key })
	}
	return append(slices.DeleteFunc(slices.Clone(metadata), isOrigin), origin...)
}

// conform is table.Conform, which also casts where no value changes.
func conform(from []*table.Field, batch table.Batch, to []*table.Field) (table.Batch, error) {
	from = slices.Clone(from)
	batch.Columns = slices.Clone(batch.Columns)
	for i, at := range table.Places(from, to) {
		if at < 0 || to[at].Holds(from[i]) {
			continue
		}
		if cast, err := drift.Cast(&batch.Columns[i], to[at]); err == nil {
			from[i] = to[at]
			batch.Columns[i] = cast
		}
	}
	return table.Conform(from, batch, to)
}

// widenFor gives the file the types of a result whose outputs have widened. That is
// for a model that declares none, and has answered with integers so far, and for a looked-up column.
func (o *output) widenFor(r *result.Table) error {
	written, err := ipc.ParseOwn(o.state.Schema)
	if err != nil {
		return err
	}
	fields := slices.Clone(written.Schema.Fields)
	for i, at := range table.Places(r.Schema.Fields, fields) {
		switch f := r.Schema.Fields[i]; {
		case at < 0 || fields[at].Holds(f):
		case f.Meta(wire.OutputKey) != "":
			fields[at] = f
		case len(o.config.Pipeline.Lookups) > 0:
			fields[at] = cmp.Or(drift.Wider(table.Plain(fields[at], false), table.Plain(f, false)), fields[at])
		}
	}
	switch {
	case slices.Equal(fields, written.Schema.Fields):
		return nil
	case !o.config.Write.Format.IsBinary() || o.config.Stdout == io.Discard:
		if err := errors.Join(o.endGroup(), o.addSections()); err != nil {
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
func (o *output) rewrite(fields []*table.Field, metadata []table.KeyValue) error {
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
		batch, err := conform(reader.Fields, chunk.Batch, o.writer.Fields)
		if err != nil {
			return fmt.Errorf("an output of the model now needs a wider type, but %w", err)
		}
		if err := o.writeToGroup(batch); err != nil {
			return err
		}
	}
}

// writeToGroup ends row groups, but saves no state: the file is not yet where that says.
func (o *output) writeToGroup(batch table.Batch) error {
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
