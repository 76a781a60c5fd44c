// Package parquet stores results in rolling Parquet files, on disk or in S3. A
// result that is delivered again is stored again; its _source columns tell the repeat.
package parquet

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nuid"

	"github.com/volley-inference/volley/internal/files"
	"github.com/volley-inference/volley/internal/format"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/wire"
	"github.com/volley-inference/volley/sinks"
	"github.com/volley-inference/volley/sinks/internal/spool"
)

const (
	minWriteRows  = 256
	maxRollSize   = 1 << 30
	maxGroupBytes = 16 << 20
	maxOpenFiles  = 8
	uploadTimeout = 10 * time.Minute
)

// Config describes the sink. Only Folder is required.
type Config struct {
	// Folder is a path, or s3://BUCKET/PREFIX with the AWS_* variables set.
	Folder string
	// A file is built in memory. It is published when it has RollSize bytes or is
	// RollAge old, or sooner if the pipeline flushes or lacks the memory. Zero is 64 MiB and a minute.
	RollSize int
	RollAge  time.Duration
	Logger   *slog.Logger
}

// Open checks that the folder or the bucket is there.
func Open(ctx context.Context, config Config) (sinks.Closer, error) {
	config.RollSize = cmp.Or(config.RollSize, 64<<20)
	config.RollAge = cmp.Or(config.RollAge, time.Minute)
	var err error
	switch {
	case config.Folder == "":
		err = errors.New("name a folder, as in parquet:scores/")
	case config.RollSize > maxRollSize:
		err = errors.New("roll_size is above the limit of 1GiB")
	case files.IsS3(config.Folder):
		err = files.CheckWritable(ctx, files.Join(config.Folder, ".check"))
	default:
		err = os.MkdirAll(config.Folder, 0o777)
	}
	if err != nil {
		return nil, err
	}
	s := &store{Config: config, spool: spool.New("parquet", config.Logger), files: map[string]*file{}}
	s.age = time.AfterFunc(config.RollAge, s.spool.Flush)
	return s.spool.Start(s), nil
}

type store struct {
	Config
	spool *spool.Spool
	age   *time.Timer
	// files has one for each set of columns, as producers may differ.
	files map[string]*file
}

type file struct {
	data       bytes.Buffer
	writer     *format.Writer
	group      []table.Batch
	groupBytes int
	// waiting gathers small results, as each write to the library has a high cost of its own.
	waiting     []table.Batch
	waitingRows int
	done        []func(error)
}

func (s *store) Store(ctx context.Context, entries []*spool.Entry, flush bool) {
	for _, e := range entries {
		f, err := s.fileFor(e)
		if err != nil {
			e.Reject(err)
			continue
		}
		if err := f.add(e, min(maxGroupBytes, s.RollSize, s.maxBytes()/4)); err != nil {
			// The file is in doubt now, so none of its results may be acked.
			f.finish(err)
			maps.DeleteFunc(s.files, func(_ string, open *file) bool { return open == f })
		}
		if s.isFull() {
			s.roll(ctx)
		}
	}
	if flush {
		s.roll(ctx)
	}
}

func (s *store) fileFor(e *spool.Entry) (_ *file, err error) {
	fields := make([]*table.Field, len(e.Fields))
	columns := make([]string, len(e.Fields))
	for i, f := range e.Fields {
		fields[i] = table.Plain(f, false)
		columns[i] = f.Name + "\x00" + fields[i].Type()
		fields[i].Nullable = true
	}
	slices.Sort(columns)
	key := strings.Join(columns, "\x00")
	if f := s.files[key]; f != nil {
		return f, nil
	}
	f := &file{}
	metadata := []table.KeyValue{{Key: wire.MetaFormat, Value: wire.Format}}
	f.writer, err = format.NewWriter(&f.data, fields, metadata,
		format.WriteOptions{Kind: format.Kind{Format: format.Parquet}})
	if err != nil {
		return nil, err
	}
	s.files[key] = f
	if len(s.files) == 1 {
		s.age.Reset(s.RollAge)
	}
	return f, nil
}

func (f *file) add(e *spool.Entry, groupBytes int) (err error) {
	f.done = append(f.done, e.Done)
	for _, batch := range e.Batches {
		batch, err = table.Conform(e.Fields, batch, f.writer.Fields)
		if err != nil {
			return err
		}
		f.waiting = append(f.waiting, batch)
		f.waitingRows = f.waitingRows + batch.Rows
		for i := range batch.Columns {
			f.groupBytes += batch.Columns[i].Size()
		}
	}
	if f.waitingRows < minWriteRows && f.groupBytes < groupBytes {
		return nil
	}
	if f.groupBytes < groupBytes {
		return f.joinWaiting()
	}
	return f.writeGroup()
}

func (f *file) joinWaiting() error {
	batch, err := table.Concat(f.waiting, f.writer.Fields)
	f.waiting = nil
	f.waitingRows = 0
	// A copy lets go of the message that the rows came from.
	f.group = append(f.group, batch.CloneRows())
	return err
}

func (f *file) writeGroup() error {
	if err := f.joinWaiting(); err != nil {
		return err
	}
	group := f.group
	f.group = nil
	f.groupBytes = 0
	return f.writer.Write(group...)
}

func (f *file) finish(err error) {
	for _, done := range f.done {
		done(err)
	}
}

// maxBytes is the pipeline's bound on the open files.
func (s *store) maxBytes() int { return cmp.Or(s.spool.Memory(), math.MaxInt) }

func (s *store) isFull() bool {
	size := 0
	for _, f := range s.files {
		size += f.data.Len()
	}
	return size >= min(s.RollSize, s.maxBytes()) || len(s.files) > maxOpenFiles
}

func (s *store) roll(ctx context.Context) {
	for key, f := range s.files {
		name := fmt.Sprintf("%s/%s-%s.parquet", strings.TrimSuffix(s.Folder, "/"),
			time.Now().UTC().Format("20060102T150405.000Z"), nuid.Next())
		err := errors.Join(f.writeGroup(), f.writer.Close())
		if err == nil && !s.spool.Persist(ctx, func() error { return publish(ctx, name, f.data.Bytes()) }) {
			return
		}
		f.finish(err)
		delete(s.files, key)
	}
}

func publish(ctx context.Context, name string, data []byte) error {
	ctx, cancel := context.WithTimeout(ctx, uploadTimeout)
	defer cancel()
	return files.Write(ctx, name, data)
}

func (s *store) Close() { s.age.Stop() }
