package job

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"syscall"

	"github.com/gofrs/flock"

	"github.com/volley-inference/volley/internal/files"
)

// stateFormat is the version of state.json.
const stateFormat = 1

// state is all that is needed to go on with a job.
type state struct {
	Format int
	// Inputs and Settings are hashes. Inputs is empty for a job that cannot be resumed.
	Inputs, Settings string

	// KeepsBlankRows is false in a job of the first release, whose Next does not count them.
	KeepsBlankRows bool `json:",omitempty"`

	Next    place
	Summary Summary
	// Schema and Writer continue the partial output, whose first Bytes have this Checksum.
	Schema   []byte
	Writer   json.RawMessage `json:",omitempty"`
	Bytes    int64
	Checksum uint32
}

func hash(values ...any) string {
	// Nothing that is passed here fails to encode.
	data, _ := json.Marshal(values) //nolint:errchkjson
	return fmt.Sprintf("%x", sha256.Sum256(data))
}

func newState(config Config) state {
	read := config.Read
	settings := []any{config.Settings, config.Write, read.Rows, read.Encoding, read.Decimal}
	if read.Escapes != "" || read.ColumnNames != nil {
		settings = append(settings, read.Escapes, read.ColumnNames)
	}
	if config.Limit > 0 {
		settings = append(settings, config.Limit)
	}
	s := state{Format: stateFormat, Settings: hash(settings...), KeepsBlankRows: true}
	// A checkpoint does not say which rows a Receiver has kept.
	if !hasPipe(config.Sources) && config.Receiver == nil {
		s.Inputs = hash(config.Sources)
	}
	return s
}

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

func openScratch(output string) (*scratch, error) {
	s := &scratch{folder: filepath.Join(filepath.Dir(output), "."+filepath.Base(output)+".volley")}
	if files.IsS3(output) {
		s.folder = fmt.Sprintf(".s3-%.16s.volley", hash(output))
	} else if info, err := os.Stat(output); err == nil && !info.Mode().IsRegular() {
		return nil, errors.New(
			"it is a folder or a device; name a file, or leave --output out to write to standard output")
	}
	if err := os.MkdirAll(s.folder, 0o750); err != nil {
		return nil, err
	}
	s.lock = flock.New(s.path("lock"))
	if locked, err := s.lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, errors.New("another job is writing it")
	}
	if err := s.openPartial(); err != nil {
		return nil, errors.Join(err, s.lock.Close())
	}
	return s, nil
}

func (s *scratch) openPartial() (err error) {
	// The umask decides who may read it, as for any output.
	s.file, err = os.OpenFile(s.path("partial"), os.O_RDWR|os.O_CREATE, 0o666)
	return err
}

func (s *scratch) path(name string) string { return filepath.Join(s.folder, name) }

// recover returns the saved state if it is of the same job, and else the fresh one.
func (s *scratch) recover(fresh state, log *slog.Logger) (state, error) {
	data, err := os.ReadFile(s.path("state.json"))
	if errors.Is(err, fs.ErrNotExist) {
		return fresh, s.reset()
	} else if err != nil {
		return fresh, err
	}
	var saved state
	var reason string
	switch err := json.Unmarshal(data, &saved); {
	case saved.Format > stateFormat:
		s.saved = true
		return fresh, fmt.Errorf("%s was left by a newer worker; finish the job with that, or remove the folder",
			s.folder)
	case err != nil:
		reason = "the saved state is damaged"
	case saved.Inputs != fresh.Inputs || fresh.Inputs == "":
		reason = "the input has changed"
	case saved.Settings != fresh.Settings:
		reason = "the model or the settings have changed"
	case !s.holds(saved):
		reason = "the partial output is damaged"
	default:
		s.bytes = saved.Bytes
		s.checksum = saved.Checksum
		s.saved = true
		return saved, s.file.Truncate(saved.Bytes)
	}
	log.Warn("starting afresh: " + reason + " since the job was interrupted")
	return fresh, s.reset()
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

func (s *scratch) publish(ctx context.Context, output string) error {
	err := files.Publish(ctx, s.file, output)
	s.saved = s.saved && err != nil
	return s.diskError(err)
}

func (s *scratch) close() {
	_ = s.file.Close()
	if !s.saved {
		_ = os.RemoveAll(s.folder)
	}
	_ = s.lock.Close()
}
