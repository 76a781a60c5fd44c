package parquet

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nuid"

	"github.com/volley-inference/volley/internal/files"
	"github.com/volley-inference/volley/internal/format/ipc"
	"github.com/volley-inference/volley/internal/table"
)

const (
	// own is the hidden folder of the ledger, and of files that it does not name yet.
	own, stagedEnding = ".volley/", ".staged"
	ledgerName        = own + "ledger.parquet"
	timeLayout        = "20060102T150405.000Z"
	// abandonedAfter is when a staged file is taken for that of a writer which has died.
	abandonedAfter = 7 * 24 * time.Hour
	// Readers take a folder's columns from its first file, so names count down as the columns widen.
	firstRank = 99999
)

// folder adds a file in three steps: it stages it, has the ledger name it with its results, and shows it.
// Only the second decides, and any writer can do the third.
type folder struct {
	name  string
	files files.Shared
	// These are as last read, but for the fields and widenings of files that were staged since.
	ledger
	stamp  string
	fields []*table.Field
}

func openFolder(ctx context.Context, name string) (d *folder, err error) {
	d = &folder{name: name}
	d.files, err = files.OpenShared(ctx, name)
	if err == nil {
		err = d.read(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("%w; the sink needs the rights to list, read, write and delete there", err)
	}
	d.discardAbandoned(ctx)
	return d, nil
}

func (d *folder) path(relative string) string { return files.Join(d.name, relative) }

// read also finishes what the last writer has left.
func (d *folder) read(ctx context.Context) error {
	data, stamp, err := d.files.Read(ctx, d.path(ledgerName))
	var l ledger
	var columns *table.Table
	if err == nil && stamp != "" {
		l, err = parseLedger(data)
	}
	if err == nil && l.Format > ledgerFormat {
		err = errors.New("a newer worker has written it; use that")
	}
	if err == nil && l.Columns != nil && !bytes.Equal(l.Columns, d.Columns) {
		columns, err = ipc.ParseOwn(l.Columns)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", d.path(ledgerName), err)
	}
	if columns != nil {
		d.fields = columns.Schema.Fields
	}
	l.Widenings = max(l.Widenings, d.Widenings)
	d.ledger = l
	d.stamp = stamp
	return d.show(ctx)
}

func (d *folder) show(ctx context.Context) error {
	for _, name := range d.Pending {
		if err := d.files.Move(ctx, d.path(own+name+stagedEnding), d.path(name)); err != nil {
			return err
		}
	}
	return nil
}

// stage first gives the file all columns of the earlier ones, if their types allow it.
func (d *folder) stage(ctx context.Context, f *file) error {
	fields, err := widen(d.fields, f.fields)
	written := f
	if err == nil && !areAlike(fields, f.fields) {
		written, err = f.rewritten(fields, func(receipt) bool { return true })
	}
	if err != nil {
		written = f
	}
	if d.fields != nil && !areAlike(d.fields, written.fields) {
		d.Widenings++
	}
	d.fields = written.fields
	name := d.newName()
	if err := d.files.Write(ctx, d.path(own+name+stagedEnding), written.data.Bytes()); err != nil {
		return err
	}
	f.name = name
	return nil
}

func (d *folder) newName() string {
	rank := max(0, firstRank-d.Widenings)
	return fmt.Sprintf("%06d-%s-%s.parquet", rank, time.Now().UTC().Format(timeLayout), nuid.Next())
}

func areAlike(a, b []*table.Field) bool {
	return slices.EqualFunc(a, b, func(a, b *table.Field) bool { return a.Name == b.Name && a.Type() == b.Type() })
}

// publish adds those of the file's results that the folder lacks. It may be called again after an error.
func (d *folder) publish(ctx context.Context, f *file) error {
	if !slices.ContainsFunc(f.results, func(r stored) bool { return r.scope != "" }) {
		// Nothing tells such results from a repeat, so there is nothing to note.
		f.name = cmp.Or(f.name, d.newName())
		return d.files.Write(ctx, d.path(f.name), f.data.Bytes())
	}
	for {
		before := d.Columns
		if err := d.read(ctx); err != nil {
			return err
		}
		receipts := d.lacking(f)
		// If the ledger has named the staged file after all, read has shown it.
		if f.name != "" && (len(receipts) != f.stagedResults || !bytes.Equal(before, d.Columns)) {
			d.discard(ctx, f.name)
			f.name = ""
		}
		if len(receipts) == 0 {
			return nil
		}
		if err := d.stageLacking(ctx, f, len(receipts)); err != nil {
			return err
		}
		if err := d.commit(ctx, receipts, f.name); !errors.Is(err, files.ErrReplaced) {
			return err
		}
	}
}

func (d *folder) lacking(f *file) (receipts []receipt) {
	for _, r := range f.results {
		if d.lacks(r.receipt) {
			receipts = append(receipts, r.receipt)
		}
	}
	return receipts
}

func (d *folder) stageLacking(ctx context.Context, f *file, count int) (err error) {
	if f.name != "" {
		return nil
	}
	part := f
	if count < len(f.results) {
		part, err = f.rewritten(f.fields, d.lacks)
	}
	if err == nil {
		err = d.stage(ctx, part)
	}
	f.name = part.name
	f.stagedResults = count
	return err
}

// publishJob adds staged files, unless an earlier run has added the job.
func (d *folder) publishJob(ctx context.Context, job string, names []string) error {
	whole := receipt{scope: job}
	for {
		if err := d.read(ctx); err != nil {
			return err
		}
		if !d.lacks(whole) || len(names) == 0 {
			d.discard(ctx, names...)
			return nil
		}
		if err := d.commit(ctx, []receipt{whole}, names...); !errors.Is(err, files.ErrReplaced) {
			return err
		}
	}
}

func (d *folder) commit(ctx context.Context, receipts []receipt, names ...string) error {
	next := d.ledger
	next.Format = ledgerFormat
	next.Pending = names
	next.Scopes = slices.Clone(d.Scopes)
	next.add(receipts)
	next.Columns = ipc.AppendSchema(nil, d.fields, nil)
	data, err := next.encode(d.fields)
	if err == nil {
		err = d.files.Replace(ctx, d.path(ledgerName), d.stamp, data)
	}
	if err != nil {
		return err
	}
	d.ledger = next
	return d.show(ctx)
}

// discard may leave a staged file behind, which no reader sees.
func (d *folder) discard(ctx context.Context, names ...string) {
	for _, name := range names {
		_ = d.files.Remove(ctx, d.path(own+name+stagedEnding))
	}
}

func (d *folder) discardAbandoned(ctx context.Context) {
	list, err := files.NewLister(ctx, d.name)
	if err != nil {
		return
	}
	found, _ := list(d.path(own), 0)
	for _, source := range found {
		parts := strings.Split(filepath.Base(source.Name), "-")
		staged, err := time.Parse(timeLayout, parts[min(1, len(parts)-1)])
		if err == nil && time.Since(staged) > abandonedAfter {
			_ = d.files.Remove(ctx, source.Name)
		}
	}
}
