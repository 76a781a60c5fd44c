package paths

import (
	"context"
	"errors"
	"fmt"
	"io"

	"golang.org/x/sync/errgroup"

	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/files"
	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/tensors"
	"github.com/volley-inference/volley/model"
)

// batch has the files of one call. All are opened before any is read, as their sizes say what memory to wait for.
type batch struct {
	// files go by the place of their input, and by row.
	files   map[int][]file
	reasons []error
	// maxBytes bounds one file.
	maxBytes int64
}

// file has no content if its row has failed.
type file struct {
	content io.ReadCloser
	size    int64
}

func (b *batch) open(ctx context.Context, input int, paths model.Tensor, root files.Root) error {
	column, err := tensors.ToCheckedArray(paths, len(b.reasons))
	if err != nil {
		return fmt.Errorf("input %q %w", paths.Name, err)
	}
	opened := make([]file, len(b.reasons))
	b.files[input] = opened
	var opening errgroup.Group
	opening.SetLimit(filesAtOnce)
	for row := range opened {
		name := string(table.AppendText(nil, column, row))
		opening.Go(func() error {
			content, size, err := root.Open(ctx, name)
			_, isBad := errors.AsType[files.BadPath](err)
			if err == nil && size > b.maxBytes {
				_ = content.Close()
				isBad = true
				err = fmt.Errorf("it has more than %d MiB; raise %s", b.maxBytes>>20, setting.FileMemory)
			}
			if err == nil {
				opened[row] = file{content, size}
				return nil
			}
			err = fmt.Errorf("column %q: file %s: %w", paths.Name, errtext.Quote(name), err)
			if !isBad {
				return err
			}
			b.reasons[row] = err
			return nil
		})
	}
	return opening.Wait()
}

func (b *batch) bytes() (sum int64) {
	for _, opened := range b.files {
		for _, f := range opened {
			sum += f.size
		}
	}
	return sum
}

func (b *batch) read(input int) (model.Tensor, error) {
	opened := b.files[input]
	t := model.Tensor{Type: model.Bytes, Shape: []int{len(opened)}, Offsets: []int{0}}
	for row, f := range opened {
		t.Offsets = append(t.Offsets, t.Offsets[row]+int(f.size))
	}
	t.Data = make([]byte, t.Offsets[len(opened)])
	var reading errgroup.Group
	reading.SetLimit(filesAtOnce)
	for row, f := range opened {
		reading.Go(func() error {
			_, err := io.ReadFull(f.content, t.Bytes(row))
			return err
		})
	}
	if err := reading.Wait(); err != nil {
		return t, fmt.Errorf("a file of %s cannot be read: %w", setting.Files, err)
	}
	return t, nil
}

func (b *batch) close() {
	for _, opened := range b.files {
		for _, f := range opened {
			if f.content != nil {
				_ = f.content.Close()
			}
		}
	}
}
