package delta

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/volley-inference/volley/internal/files"
	"github.com/volley-inference/volley/internal/format"
	"github.com/volley-inference/volley/internal/table"
)

var (
	commitName = regexp.MustCompile(`^(\d{20})\.json$`)
	// A checkpoint is one file, or numbered parts, or one file with a UUID that may have sidecars.
	checkpointName = regexp.MustCompile(
		`^(\d{20})\.checkpoint(?:\.\d{10}\.(\d{10})|(\.[0-9a-f-]{36}))?\.(?:parquet|json)$`)
)

// checkpoint names the files that together hold the table at a version.
type checkpoint struct {
	version, parts int
	id             string
}

// filesToReplay gives the latest whole checkpoint, and then each commit after it.
func filesToReplay(folder string, all map[string]files.Source) (replay []files.Source, err error) {
	commits := map[int]files.Source{}
	checkpoints := map[checkpoint][]files.Source{}
	latest := -1
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if files.Parent(name) != files.Join(folder, logFolder) {
			continue
		}
		if match := commitName.FindStringSubmatch(filepath.Base(name)); match != nil {
			latest, _ = strconv.Atoi(match[1])
			commits[latest] = all[name]
		} else if match := checkpointName.FindStringSubmatch(filepath.Base(name)); match != nil {
			version, _ := strconv.Atoi(match[1])
			parts, _ := strconv.Atoi(match[2])
			c := checkpoint{version, max(parts, 1), match[3]}
			checkpoints[c] = append(checkpoints[c], all[name])
		}
	}
	next := 0
	for c, parts := range checkpoints {
		if len(parts) == c.parts && c.version >= next {
			replay = parts
			next = c.version + 1
		}
	}
	for ; next <= latest; next++ {
		commit, isThere := commits[next]
		if !isThere {
			return nil, fmt.Errorf("the log of this Delta table lacks version %d; copy the table again", next)
		}
		replay = append(replay, commit)
	}
	return replay, nil
}

// action is one line of a commit, or one row of a checkpoint.
type action struct {
	Add, Remove *dataFile
	MetaData    *metaData
	Protocol    *protocol
	Sidecar     *struct{ Path string }
}

func readActions(source files.Source, apply func(action) error) error {
	read := readCommit
	if strings.HasSuffix(source.Name, ".parquet") {
		read = readCheckpoint
	}
	if err := read(source, apply); !errors.Is(err, io.EOF) {
		return fmt.Errorf("reading the log of this Delta table, %s: %w", filepath.Base(source.Name), err)
	}
	return nil
}

// readCommit and readCheckpoint return io.EOF at the end.
func readCommit(source files.Source, apply func(action) error) error {
	file, err := source.Open()
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	for lines := json.NewDecoder(file); ; {
		var a action
		if err := lines.Decode(&a); err != nil {
			return err
		}
		if err := apply(a); err != nil {
			return err
		}
	}
}

func readCheckpoint(source files.Source, apply func(action) error) error {
	reader, err := format.Open(source, format.ReadOptions{})
	if err != nil {
		return err
	}
	defer reader.Close()
	var line []byte
	for {
		chunk, err := reader.Next()
		if err != nil {
			return err
		}
		for row := range chunk.Rows {
			var a action
			line = table.AppendJSONObject(line[:0], chunk.Columns, row)
			if err := json.Unmarshal(line, &a); err != nil {
				return err
			}
			if err := apply(a); err != nil {
				return err
			}
		}
	}
}
