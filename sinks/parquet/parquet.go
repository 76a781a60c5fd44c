// Package parquet stores results in rolling Parquet files, on disk or in S3. The folder holds
// each result once, however often it is delivered and to whichever worker.
package parquet

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math"
	"os"
	"slices"
	"time"

	"github.com/volley-inference/volley/internal/files"
	"github.com/volley-inference/volley/sinks"
	"github.com/volley-inference/volley/sinks/internal/spool"
)

const (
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
	s := &store{Config: config, spool: spool.New("parquet", config.Logger)}
	s.folder, err = openFolder(ctx, config.Folder)
	if err != nil {
		return nil, err
	}
	s.age = time.AfterFunc(config.RollAge, s.spool.Flush)
	s.age.Stop()
	return s.spool.Start(s), nil
}

type store struct {
	Config
	spool  *spool.Spool
	folder *folder
	age    *time.Timer
	// open has several files only if no one set of columns holds all results.
	open []*file
	// staged are the files of a job that is not committed.
	staged []string
}

func (s *store) Store(ctx context.Context, entries []*spool.Entry, flush bool) {
	for _, e := range entries {
		if len(s.open) == 0 {
			s.age.Reset(s.RollAge)
		}
		s.add(e)
		if s.isFull() {
			s.roll(ctx, s.folder.publish)
		}
	}
	if flush {
		s.roll(ctx, s.folder.publish)
	}
}

// add gives the entry to the first file that takes it.
func (s *store) add(e *spool.Entry) {
	groupBytes := min(maxGroupBytes, s.RollSize, s.maxBytes()/4)
	for _, f := range s.open {
		if f.add(e, groupBytes) == nil {
			return
		}
	}
	// One that starts with the folder's columns is not likely to need writing again.
	var err error
	for _, f := range []*file{{fields: s.folder.fields}, {}} {
		if err = f.add(e, groupBytes); err == nil {
			s.open = append(s.open, f)
			return
		}
	}
	e.Reject(err)
}

// maxBytes is the pipeline's bound on the open files.
func (s *store) maxBytes() int { return cmp.Or(s.spool.Memory(), math.MaxInt) }

func (s *store) isFull() bool {
	size := 0
	for _, f := range s.open {
		size += f.data.Len()
	}
	return size >= min(s.RollSize, s.maxBytes()) || len(s.open) > maxOpenFiles
}

// roll ends the open files, and tries until each is stored.
func (s *store) roll(ctx context.Context, store func(context.Context, *file) error) {
	for ; len(s.open) > 0; s.open = slices.Delete(s.open, 0, 1) {
		f := s.open[0]
		err := f.close()
		if err == nil && !s.persist(ctx, func(ctx context.Context) error { return store(ctx, f) }) {
			return
		}
		for _, r := range f.results {
			r.done(err)
		}
	}
}

func (s *store) persist(ctx context.Context, try func(context.Context) error) bool {
	return s.spool.Persist(ctx, func() error {
		ctx, cancel := context.WithTimeout(ctx, uploadTimeout)
		defer cancel()
		return try(ctx)
	})
}

// Stage implements spool.Stager.
func (s *store) Stage(ctx context.Context, job string, entries spool.Entries) (commit func() error, err error) {
	stage := func(ctx context.Context, f *file) error {
		err := s.folder.stage(ctx, f)
		if err == nil {
			s.staged = append(s.staged, f.name)
		}
		return err
	}
	err = entries(func(some []*spool.Entry) error {
		for _, e := range some {
			s.add(e)
			if s.isFull() {
				s.roll(ctx, stage)
			}
		}
		return context.Cause(ctx)
	})
	var failure error
	for _, f := range s.open {
		failure = cmp.Or(failure, f.close())
	}
	s.roll(ctx, stage)
	commit = func() error {
		// From here on the ledger may name them, and they are not Close's to remove.
		names := s.staged
		s.staged = nil
		s.persist(ctx, func(ctx context.Context) error { return s.folder.publishJob(ctx, job, names) })
		return context.Cause(ctx)
	}
	return commit, cmp.Or(err, failure, context.Cause(ctx))
}

func (s *store) Close() {
	s.age.Stop()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	s.folder.discard(ctx, s.staged...)
}
