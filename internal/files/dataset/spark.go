package dataset

import (
	"io"
	"path"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/volley-inference/volley/internal/files"
)

// onlyCommitted leaves out what a streaming job wrote in a batch that failed, and then wrote again.
func onlyCommitted(list files.Lister, t foundTable, sources []files.Source) ([]files.Source, error) {
	batches, err := list(files.Join(t.folder, sparkStream.marker), 0)
	if err != nil {
		return nil, err
	}
	committed := map[string]bool{}
	for _, batch := range batches {
		if strings.HasPrefix(baseOf(batch), ".") {
			continue
		}
		log, err := readAll(batch)
		if err != nil {
			return nil, err
		}
		for line := range strings.Lines(string(log)) {
			committed[path.Base(gjson.Get(line, "path").Str)] = true
		}
	}
	return slices.DeleteFunc(sources, func(s files.Source) bool { return t.holds(s) && !committed[baseOf(s)] }), nil
}

func readAll(source files.Source) ([]byte, error) {
	file, err := source.Open()
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return io.ReadAll(file)
}
