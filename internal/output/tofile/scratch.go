package tofile

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/gofrs/flock"

	"github.com/volley-inference/volley/internal/files"
	"github.com/volley-inference/volley/internal/wire/stored"
)

// scratch is a hidden folder beside the output. It holds the output so far and
// the state, and nothing else, so a job needs no more disk than its result.
type scratch struct {
	folder   string
	lock     *flock.Flock
	file     *os.File
	bytes    int64
	checksum uint32
	// saved says that there is something to resume.
	saved bool
}

// openScratch uses the working directory where the output is not on disk.
func openScratch(config Config) (*scratch, error) {
	output := config.Output
	s := &scratch{folder: filepath.Join(filepath.Dir(output), "."+filepath.Base(output)+".volley")}
	what := "--output " + output
	switch info, err := os.Stat(output); {
	case output == "":
		s.folder = fmt.Sprintf(".sinks-%.16s.volley", stored.Hash(config.SinksName))
		what = "the rows for --sink, which wait in the working directory"
	case files.IsS3(output):
		s.folder = fmt.Sprintf(".s3-%.16s.volley", stored.Hash(output))
	case err == nil && !info.Mode().IsRegular():
		return nil, fmt.Errorf(
			"%s: it is a folder or a device; name a file, or leave --output out to write to standard output", what)
	}
	if err := s.open(); err != nil {
		return nil, fmt.Errorf("%s: %w", what, err)
	}
	return s, nil
}

func (s *scratch) open() error {
	if err := os.MkdirAll(s.folder, 0o750); err != nil {
		return err
	}
	s.lock = flock.New(s.path("lock"))
	if locked, err := s.lock.TryLock(); err != nil {
		return err
	} else if !locked {
		return errors.New("another job is writing it")
	}
	if err := s.openPartial(); err != nil {
		return errors.Join(err, s.lock.Close())
	}
	return nil
}

func (s *scratch) openPartial() (err error) {
	// The umask decides who may read it, as for any output.
	s.file, err = os.OpenFile(s.path("partial"), os.O_RDWR|os.O_CREATE, 0o666)
	return err
}

func (s *scratch) path(name string) string { return filepath.Join(s.folder, name) }

// recover returns the saved state if it is of the same job, and else the fresh one.
func (s *scratch) recover(ctx context.Context, config Config) (state, error) {
	fresh := config.newState()
	data, err := os.ReadFile(s.path("state.json"))
	if errors.Is(err, fs.ErrNotExist) {
		return fresh, s.reset()
	} else if err != nil {
		return fresh, err
	}
	var saved state
	var reason string
	err = json.Unmarshal(data, &saved)
	hasOtherBins := fresh.Bins != "" && saved.Bins != fresh.Bins
	isSameJob := saved.Inputs == fresh.Inputs && saved.Settings == fresh.Settings && !hasOtherBins
	mayPass := isSameJob && config.Gates.Allow(&saved.Summary)
	if mayPass && saved.Withheld != "" && config.Sinks == nil {
		s.takeBack(ctx, saved.Withheld)
	}
	switch {
	case saved.Format > stored.JobFormat:
		s.saved = true
		return fresh, fmt.Errorf("%s was left by a newer worker; finish the job with that, or remove the folder",
			s.folder)
	case saved.IsScored && !mayPass:
		// That job has ended. Its rows may fare better now.
		return fresh, s.reset()
	case err != nil:
		reason = "the saved state is damaged"
	case saved.Inputs != fresh.Inputs || fresh.Inputs == "":
		reason = "the input has changed"
	case saved.Settings != fresh.Settings:
		reason = "the model or the settings have changed"
	case hasOtherBins:
		reason = "the baseline has changed"
	case !s.holds(saved):
		reason = "the partial output is damaged"
	default:
		s.bytes = saved.Bytes
		s.checksum = saved.Checksum
		s.saved = true
		saved.Format = fresh.Format
		saved.Bins = fresh.Bins
		return saved, s.file.Truncate(saved.Bytes)
	}
	config.Log.Warn("starting afresh: " + reason + " since the job was interrupted")
	return fresh, s.reset()
}

// takeBack copies a withheld output. If that fails, or it has been changed, holds notices.
func (s *scratch) takeBack(ctx context.Context, name string) {
	found, _ := files.Find(ctx, name, func(string) bool { return false })
	if len(found) != 1 {
		return
	}
	if file, err := found[0].Open(); err == nil {
		_, _ = io.Copy(io.NewOffsetWriter(s.file, 0), file)
		_ = file.Close()
	}
}

// holds stands in for syncing at each checkpoint: what a power cut lost is noticed here.
func (s *scratch) holds(saved state) bool {
	sum := crc32.NewIEEE()
	_, err := io.CopyN(sum, s.file, saved.Bytes)
	return err == nil && sum.Sum32() == saved.Checksum
}

func (s *scratch) reset() error {
	s.bytes = 0
	s.checksum = 0
	s.saved = false
	return errors.Join(os.RemoveAll(s.path("state.json")), s.file.Truncate(0))
}

// setAside starts the output afresh, and gives what it held as a file until dropAside.
func (s *scratch) setAside() (files.Source, error) {
	aside := s.path("narrow")
	err := errors.Join(os.RemoveAll(s.path("state.json")), s.file.Close(), os.Rename(s.path("partial"), aside))
	if err != nil {
		return files.Source{}, err
	}
	open := func() (files.File, error) { return os.Open(aside) }
	source := files.Source{Name: aside, Size: s.bytes, Open: open}
	if err := s.openPartial(); err != nil {
		return source, err
	}
	return source, s.reset()
}

func (s *scratch) dropAside() { _ = os.Remove(s.path("narrow")) }

func (s *scratch) Write(p []byte) (int, error) {
	n, err := s.file.WriteAt(p, s.bytes)
	s.bytes = s.bytes + int64(n)
	s.checksum = crc32.Update(s.checksum, crc32.IEEETable, p[:n])
	return n, s.diskError(err)
}

func (s *scratch) diskError(err error) error {
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return fmt.Errorf("the disk of %s is full; free some space", s.folder)
	}
	return err
}

func (s *scratch) save(current state) error {
	if current.Inputs == "" {
		return nil
	}
	current.Bytes = s.bytes
	current.Checksum = s.checksum
	data, err := json.Marshal(current)
	if err == nil {
		err = os.WriteFile(s.path("state.new"), data, 0o600)
	}
	if err == nil {
		err = os.Rename(s.path("state.new"), s.path("state.json"))
	}
	s.saved = s.saved || err == nil
	return s.diskError(err)
}

func (s *scratch) close() {
	_ = s.file.Close()
	if !s.saved {
		_ = os.RemoveAll(s.folder)
	}
	_ = s.lock.Close()
}
