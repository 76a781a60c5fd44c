// Package files finds and opens the files that a user names, on disk or in S3,
// and publishes finished ones.
package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/table"
)

// File is an open Source. ReadAt does not work on one that is read Once.
type File interface {
	io.ReadCloser
	io.ReaderAt
}

// Source is one input file.
type Source struct {
	// Name is a path or an s3:// address, or "-" for standard input.
	Name string
	Size int64
	// Stamp changes when the content does.
	Stamp string
	// Once marks a pipe, or a query.
	Once       bool
	Partitions []Partition
	Open       func() (File, error) `json:"-"`
	// Query stands in for Open if the rows are a database's. Each call runs it anew.
	Query func(chunkRows int) (_ table.Chunks, closeIt func(), _ error) `json:"-"`
}

// Partition is a folder on the way to a file, named as Hive does: NAME=VALUE.
type Partition struct {
	Name, Value string
	Null        bool
	// Typed, if set, has the value in the type that a table's log gives it.
	Typed *table.Array `json:"-"`
}

// Label names the source in messages.
func (s Source) Label() string {
	if s.Name == "-" {
		return "standard input"
	}
	return errtext.Printable(s.Name)
}

// Find expands a folder or a glob, in the order of the names. In a folder it takes
// the files that isTable accepts, and none that are hidden.
func Find(ctx context.Context, name string, isTable func(name string) bool) (sources []Source, err error) {
	switch {
	case name == "-":
		sources = []Source{{Name: name, Once: true, Open: func() (File, error) { return os.Stdin, nil }}}
	case IsS3(name):
		sources, err = findInS3(ctx, name, isTable)
	default:
		sources, err = findOnDisk(name, isTable)
	}
	if len(sources) > 1 {
		sources = slices.DeleteFunc(sources, isEmptyPart)
	}
	slices.SortFunc(sources, func(a, b Source) int { return strings.Compare(a.Name, b.Name) })
	for i := range sources {
		sources[i].Partitions = partitions(filepath.ToSlash(sources[i].Name))
	}
	return sources, err
}

// isEmptyPart holds for the text that Spark writes for a task with no rows.
func isEmptyPart(s Source) bool {
	isText := strings.HasSuffix(s.Name, ".csv") || strings.HasSuffix(s.Name, ".json")
	return s.Size == 0 && isText && strings.HasPrefix(filepath.Base(s.Name), "part-")
}

const wildcards = "*?[{"

func isGlob(name string) bool { return strings.ContainsAny(name, wildcards) }

// isHidden is true of what Spark and Volley keep beside their data.
func isHidden(relative string) bool {
	return slices.ContainsFunc(strings.Split(relative, "/"), func(part string) bool {
		isDotted := part != "." && strings.HasPrefix(part, ".")
		isMarker := strings.HasPrefix(part, "_") && !strings.Contains(part, "=")
		return isDotted || isMarker
	})
}

func findOnDisk(name string, isTable func(string) bool) ([]Source, error) {
	info, err := os.Stat(name)
	if errors.Is(err, fs.ErrNotExist) && isGlob(name) {
		return expandGlob(name, isTable)
	} else if err != nil {
		return nil, errors.Unwrap(err)
	}
	if !info.IsDir() {
		return []Source{sourceOnDisk(name, info)}, nil
	}
	entries, err := os.ReadDir(name)
	var sources []Source
	for _, entry := range entries {
		path := filepath.Join(name, entry.Name())
		if info, err := os.Stat(path); isHidden(entry.Name()) || !isTable(path) && (err != nil || !info.IsDir()) {
			continue
		}
		found, err := findOnDisk(path, isTable)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", errtext.Printable(entry.Name()), err)
		}
		sources = append(sources, found...)
	}
	return sources, err
}

func sourceOnDisk(name string, info fs.FileInfo) Source {
	return Source{
		Name:  name,
		Size:  info.Size(),
		Stamp: fmt.Sprint(info.ModTime().UnixNano()),
		Once:  !info.Mode().IsRegular(),
		Open:  func() (File, error) { return openOnDisk(name, info) },
	}
}

func expandGlob(pattern string, isTable func(string) bool) ([]Source, error) {
	matches, err := doublestar.FilepathGlob(pattern, doublestar.WithFailOnIOErrors())
	base, _ := doublestar.SplitPattern(filepath.ToSlash(pattern))
	var sources []Source
	seen := map[string]bool{}
	for _, match := range matches {
		if relative, _ := filepath.Rel(base, match); isHidden(filepath.ToSlash(relative)) {
			continue
		}
		found, err := findOnDisk(match, isTable)
		if err != nil {
			return nil, err
		}
		for _, source := range found {
			if !seen[source.Name] {
				sources = append(sources, source)
				seen[source.Name] = true
			}
		}
	}
	return sources, err
}

func partitions(path string) []Partition {
	var found []Partition
	folders := strings.Split(path, "/")
	for _, folder := range folders[:len(folders)-1] {
		if name, value, ok := strings.Cut(folder, "="); ok && name != "" {
			isNull := value == "__HIVE_DEFAULT_PARTITION__"
			found = append(found, Partition{Name: unescape(name), Value: unescape(value), Null: isNull})
		}
	}
	return found
}

func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		text = plain
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

// Same reports whether two names lead to one file.
func Same(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return a == b || errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// Publish moves a finished file to its destination, where it appears whole or
// not at all. On disk, both must be in one file system.
func Publish(ctx context.Context, file *os.File, destination string) error {
	if IsS3(destination) {
		// The file may be open for writing only.
		content, err := os.Open(file.Name())
		if err != nil {
			return err
		}
		b, _, err := connect(ctx, destination)
		if err == nil {
			err = b.upload(ctx, destination, content)
		}
		if err := errors.Join(err, content.Close()); err != nil {
			return fmt.Errorf("uploading %s: %w", destination, err)
		}
		return os.Remove(file.Name())
	}
	if err := file.Sync(); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), destination); err != nil {
		return err
	}
	return syncFolderOf(destination)
}

func syncFolderOf(name string) error {
	folder, err := os.Open(filepath.Dir(name))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// Write stores a file on disk that appears whole or not at all, and makes its folder.
func Write(ctx context.Context, name string, data []byte) error {
	folder, base := filepath.Split(name)
	if err := os.MkdirAll(filepath.Clean(folder), 0o777); err != nil {
		return err
	}
	file, err := os.Create(folder + "." + base + ".tmp")
	if err != nil {
		return err
	}
	if _, err = file.Write(data); err == nil {
		err = Publish(ctx, file, name)
	}
	if err != nil {
		_ = os.Remove(file.Name())
	}
	return errors.Join(err, file.Close())
}
