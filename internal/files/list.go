package files

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/bmatcuk/doublestar/v4"
)

// Lister gives the files at any depth below a folder, hidden ones too, and at most so
// many unless that is 0. A folder that is not there has none.
type Lister func(folder string, limit int) ([]Source, error)

// NewLister serves the disk, or the bucket of a name.
func NewLister(ctx context.Context, name string) (Lister, error) {
	if !IsS3(name) {
		return listOnDisk, nil
	}
	b, _, err := connect(ctx, name)
	if err != nil {
		return nil, err
	}
	return func(folder string, limit int) ([]Source, error) {
		_, key := splitAddress(folder)
		return b.list(ctx, folderKey(key), limit)
	}, nil
}

func listOnDisk(folder string, limit int) (sources []Source, err error) {
	err = fs.WalkDir(os.DirFS(folder), ".", func(relative string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		name := filepath.Join(folder, relative)
		// A file may be removed, as by a table's own upkeep, while its folder is listed.
		if info, err := os.Stat(name); err == nil {
			sources = append(sources, sourceOnDisk(name, info))
		}
		if limit > 0 && len(sources) == limit {
			return fs.SkipAll
		}
		return nil
	})
	if len(sources) == 0 && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)) {
		return nil, nil
	}
	return sources, err
}

// Folder is the name itself or, of a glob, the folder before its first wildcard.
func Folder(name string) (folder string, isPattern bool) {
	if _, err := os.Stat(name); err == nil || !isGlob(name) {
		return name, false
	}
	if IsS3(name) {
		return Parent(name[:strings.IndexAny(name, wildcards)] + "x"), true
	}
	folder, _ = doublestar.SplitPattern(filepath.ToSlash(name))
	return filepath.FromSlash(folder), true
}

// Parent is the folder of a name, or "" at the top.
func Parent(name string) string {
	if !IsS3(name) {
		if parent := filepath.Dir(name); parent != name {
			return parent
		}
		return ""
	}
	name = strings.TrimSuffix(name, "/")
	if end := strings.LastIndex(name, "/"); end >= len(s3Scheme) {
		return name[:end]
	}
	return ""
}

// Join takes a relative name with slashes.
func Join(folder, relative string) string {
	if IsS3(folder) {
		return strings.TrimSuffix(folder, "/") + "/" + relative
	}
	return filepath.Join(folder, filepath.FromSlash(relative))
}

// Exists is true unless the file is known not to be there.
func Exists(ctx context.Context, name string) bool {
	if IsS3(name) {
		return existsInS3(ctx, name)
	}
	_, err := os.Stat(name)
	return !errors.Is(err, fs.ErrNotExist)
}
