// Package delta finds the files of a Delta Lake table at its latest version.
package delta

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/volley-inference/volley/internal/files"
	"github.com/volley-inference/volley/internal/report/errtext"
)

const logFolder = "_delta_log"

type dataFile struct {
	// Path is a URI, usually relative to the table.
	Path             string
	PartitionValues  map[string]*string
	ModificationTime int64
	DeletionVector   *deletionVector
}

type deletionVector struct {
	StorageType, PathOrInlineDv string
	Offset                      int
}

// fileID tells a file from the same file with other rows deleted.
type fileID struct {
	path    string
	deleted deletionVector
}

func (f *dataFile) id() fileID {
	return fileID{unescape(f.Path), *cmp.Or(f.DeletionVector, &deletionVector{})}
}

func unescape(uri string) string {
	if plain, err := url.PathUnescape(uri); err == nil {
		return plain
	}
	return uri
}

type metaData struct {
	SchemaString     string
	PartitionColumns []string
	Configuration    map[string]string
}

type protocol struct {
	MinReaderVersion int
	ReaderFeatures   []string
}

// snapshot is the table as far as its log has been replayed.
type snapshot struct {
	folder string
	// stored has all that lies in the folder, by name.
	stored map[string]files.Source

	live     map[fileID]*dataFile
	metaData *metaData
	protocol protocol
}

// Files gives those that hold the table's rows, the oldest first. The error is an
// errors.ErrUnsupported if the table needs a feature that is not read.
func Files(list files.Lister, folder string) ([]files.Source, error) {
	s := &snapshot{folder: folder, stored: map[string]files.Source{}, live: map[fileID]*dataFile{}}
	// The log comes first, so that the files of its last commit are there to be listed.
	if err := s.addStored(list, files.Join(folder, logFolder)); err != nil {
		return nil, err
	}
	replay, err := filesToReplay(folder, s.stored)
	if err != nil {
		return nil, err
	}
	for _, source := range replay {
		if err := readActions(source, s.apply); err != nil {
			return nil, err
		}
	}
	if err := s.checkFeatures(); err != nil {
		return nil, err
	}
	if err := s.addStored(list, folder); err != nil {
		return nil, err
	}
	return s.sources()
}

func (s *snapshot) addStored(list files.Lister, folder string) error {
	found, err := list(folder, 0)
	for _, source := range found {
		s.stored[source.Name] = source
	}
	return err
}

func (s *snapshot) apply(a action) error {
	switch {
	case a.Add != nil:
		s.live[a.Add.id()] = a.Add
	case a.Remove != nil:
		delete(s.live, a.Remove.id())
	case a.MetaData != nil:
		s.metaData = a.MetaData
	case a.Protocol != nil:
		s.protocol = *a.Protocol
	case a.Sidecar != nil:
		sidecar, err := s.find(path.Join(logFolder, "_sidecars", path.Base(a.Sidecar.Path)))
		if err != nil {
			return err
		}
		return readActions(sidecar, func(a action) error {
			a.Sidecar = nil
			return s.apply(a)
		})
	}
	return nil
}

// find never leaves the table's folder.
func (s *snapshot) find(uri string) (files.Source, error) {
	source, isThere := s.stored[files.Join(s.folder, unescape(uri))]
	switch {
	case strings.Contains(uri, ":/") || strings.HasPrefix(uri, "/"):
		return source, unsupported("files at absolute paths, as a shallow clone has")
	case !isThere:
		return source, fmt.Errorf("the log of this Delta table names %s, which is missing; copy the table again",
			errtext.Quote(uri))
	}
	return source, nil
}

const maxReaderVersion = 3

// knownFeatures change nothing for a reader, or are checked where the table really uses them.
var knownFeatures = []string{
	"columnMapping", "deletionVectors", "timestampNtz", "v2Checkpoint", "vacuumProtocolCheck", "variantType",
	"variantType-preview",
}

func (s *snapshot) checkFeatures() error {
	if s.metaData == nil {
		return errors.New("the log of this Delta table has no schema; copy the table again")
	}
	if s.protocol.MinReaderVersion > maxReaderVersion {
		return unsupported(fmt.Sprint("reader version ", s.protocol.MinReaderVersion))
	}
	for _, feature := range s.protocol.ReaderFeatures {
		if !slices.Contains(knownFeatures, feature) {
			return unsupported("the feature " + errtext.Quote(feature))
		}
	}
	if mode := s.metaData.Configuration["delta.columnMapping.mode"]; mode != "" && mode != "none" {
		return unsupported("column mapping")
	}
	for _, file := range s.live {
		if file.DeletionVector != nil {
			return unsupported("deletion vectors")
		}
	}
	return nil
}

type unsupported string

func (u unsupported) Error() string {
	return "this Delta table uses " + string(u) + ", which Volley does not read"
}

func (u unsupported) Unwrap() error { return errors.ErrUnsupported }

func (s *snapshot) sources() (sources []files.Source, err error) {
	columns, err := s.metaData.columns()
	if err != nil {
		return nil, err
	}
	byAge := func(a, b *dataFile) int {
		return cmp.Or(cmp.Compare(a.ModificationTime, b.ModificationTime), strings.Compare(a.Path, b.Path))
	}
	for _, file := range slices.SortedFunc(maps.Values(s.live), byAge) {
		source, err := s.find(file.Path)
		if err != nil {
			return nil, err
		}
		source.Partitions, err = partitionsOf(file, columns)
		if err != nil {
			return nil, err
		}
		sources = append(sources, source)
	}
	if len(sources) == 0 {
		return nil, errors.New("this Delta table has no rows")
	}
	return sources, nil
}
