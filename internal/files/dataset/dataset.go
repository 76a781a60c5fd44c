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
	"slices"

	"github.com/volley-inference/volley/internal/files"
	"github.com/volley-inference/volley/internal/files/dataset/delta"
	"github.com/volley-inference/volley/internal/format"
	"github.com/volley-inference/volley/internal/report/errtext"
)

// Find takes files, folders, globs, Delta tables, and - for standard input.
func Find(ctx context.Context, names []string) ([]files.Source, error) {
	var sources, named []files.Source
	for _, name := range names {
		found, err := files.Find(ctx, name, format.IsTable)
		if len(found) == 1 && found[0].Name == name {
			named = append(named, found[0])
		} else if err == nil {
			found, err = consultLogs(ctx, name, found)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", errtext.Printable(name), err)
		}
		sources = append(sources, found...)
	}
	return sources, checkNamed(ctx, named)
}

// consultLogs takes the files of a folder or a glob.
func consultLogs(ctx context.Context, name string, found []files.Source) ([]files.Source, error) {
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
			found, err = onlyCommitted(list, t, found)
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

// checkNamed is for a glob that the shell has expanded. One file of a table that is named
// by itself is what the user wants, and so are live files of a Delta table.
func checkNamed(ctx context.Context, named []files.Source) error {
	named = slices.DeleteFunc(named, func(s files.Source) bool { return s.Once || files.IsS3(s.Name) })
	if len(named) < 2 {
		return nil
	}
	list, err := files.NewLister(ctx, named[0].Name)
	if err != nil {
		return err
	}
	tables, err := findTables(list, files.Parent(named[0].Name), named)
	for _, t := range tables {
		inside := slices.DeleteFunc(slices.Clone(named), func(s files.Source) bool { return !t.holds(s) })
		if len(inside) > 1 && t.kind != sparkStream && (t.kind != deltaLake || !areLive(list, t, inside)) {
			return fmt.Errorf("%s and others: %w", inside[0].Label(), t.refusal())
		}
	}
	return err
}

func areLive(list files.Lister, t foundTable, sources []files.Source) bool {
	live, err := delta.Files(list, t.folder)
	isLive := map[string]bool{}
	for _, s := range live {
		isLive[s.Name] = true
	}
	return err == nil && !slices.ContainsFunc(sources, func(s files.Source) bool { return !isLive[resolve(s.Name)] })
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
