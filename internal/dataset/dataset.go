// Package dataset turns the names that a user gives into the files that hold their rows.
// The folder of a table format also holds rows that were deleted, so there only the
// table's log can tell.
package dataset

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/volley-inference/volley/internal/dataset/delta"
	"github.com/volley-inference/volley/internal/errtext"
	"github.com/volley-inference/volley/internal/files"
	"github.com/volley-inference/volley/internal/format"
)

// Find takes files, folders, globs, Delta tables, and - for standard input.
func Find(ctx context.Context, names []string) ([]files.Source, error) {
	var sources []files.Source
	for _, name := range names {
		found, err := find(ctx, name)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", errtext.Printable(name), err)
		}
		sources = append(sources, found...)
	}
	return sources, nil
}

func find(ctx context.Context, name string) ([]files.Source, error) {
	found, err := files.Find(ctx, name, format.IsTable)
	// A file that is named by itself is what the user wants, wherever it lies.
	if err != nil || len(found) == 1 && found[0].Name == name {
		return found, err
	}
	list, err := files.NewLister(ctx, name)
	if err != nil {
		return nil, err
	}
	folder, isGlob := files.Folder(name)
	tables, err := findTables(list, folder, found)
	if err != nil {
		return nil, err
	}
	for _, t := range tables {
		switch {
		case t.kind == deltaLake && t.folder == resolve(folder) && !isGlob:
			return readDelta(list, folder)
		case t.kind == sparkStream:
			found, err = onlyCommitted(list, t.folder, found)
		default:
			err = t.refusal()
		}
		if err != nil {
			return nil, err
		}
	}
	if len(found) == 0 {
		return nil, errors.New("no Parquet, Arrow, CSV, TSV or JSON Lines file is there")
	}
	return found, nil
}

func readDelta(list files.Lister, folder string) ([]files.Source, error) {
	sources, err := delta.Files(list, folder)
	if errors.Is(err, errors.ErrUnsupported) {
		return nil, fmt.Errorf("%w; %s", err, deltaLake.recipe(folder))
	}
	return sources, err
}

// resolve gives a folder the one name by which its own parents are found.
func resolve(folder string) string {
	if files.IsS3(folder) {
		return files.Parent(files.Join(folder, "x"))
	}
	if !filepath.IsAbs(folder) {
		working, _ := os.Getwd()
		folder = working + string(filepath.Separator) + folder
	}
	if real, err := filepath.EvalSymlinks(folder); err == nil {
		return real
	}
	return filepath.Clean(folder)
}
