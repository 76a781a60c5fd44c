package format

import (
	"errors"
	"io"
	"os"
	"slices"

	"github.com/volley-inference/volley/internal/files"
)

// SpoolQueries runs each query to its end, into a temporary file. It is for rows that cannot be taken back
// if their query fails. The caller removes the files, also after an error.
func SpoolQueries(sources []files.Source) (_ []files.Source, remove func(), _ error) {
	var spools []*os.File
	remove = func() {
		for _, file := range spools {
			_ = file.Close()
			_ = os.Remove(file.Name())
		}
	}
	sources = slices.Clone(sources)
	for i, source := range sources {
		if source.Query == nil {
			continue
		}
		file, err := os.CreateTemp("", "volley-input-")
		if err != nil {
			return nil, remove, err
		}
		spools = append(spools, file)
		if err := copyRows(file, source); err != nil {
			return nil, remove, err
		}
		sources[i].Query = nil
		sources[i].Open = func() (files.File, error) { return os.Open(file.Name()) }
	}
	return sources, remove, nil
}

func copyRows(to io.Writer, source files.Source) error {
	reader, err := Open(source, ReadOptions{})
	if err != nil {
		return err
	}
	defer reader.Close()
	writer, err := NewWriter(to, reader.Fields, nil, WriteOptions{Kind: Kind{Format: ArrowStream}})
	if err != nil {
		return err
	}
	for {
		chunk, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return writer.Close()
		} else if err != nil {
			return err
		}
		if err := writer.Write(chunk.Batch); err != nil {
			return err
		}
	}
}
