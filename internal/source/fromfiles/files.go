package fromfiles

import (
	"runtime"
	"slices"

	"github.com/volley-inference/volley/internal/engine/parallel"
	"github.com/volley-inference/volley/internal/files"
	"github.com/volley-inference/volley/internal/format"
	"github.com/volley-inference/volley/internal/table"
)

// smallFile is the size up to which a file has too little to read its parts side by side.
const smallFile = table.ChunkBytes

// FilesAtOnce are opened, as most of that is waiting.
const FilesAtOnce = 8

// SampleRows is the most in a sample.
const SampleRows, maxSampleBytes = 256, 8 << 20

// filesAhead opens files in their order. Small ones are read side by side, ahead of their turn.
type filesAhead struct {
	// left have not been opened.
	left    []files.Source
	options format.ReadOptions
	opened  map[string]*File
	opening parallel.Queue[*File]
}

// File gives its chunks, and then err if that is set.
type File struct {
	// Reader is nil if the file could not be opened.
	*format.Reader
	chunks []chunkAt
	err    error
}

// chunkAt has the share of the file that ends with it.
type chunkAt struct {
	table.Chunk
	progress float64
}

// next returns a file to be closed.
func (a *filesAhead) next() (*File, error) {
	most := min(max(runtime.GOMAXPROCS(0), FilesAtOnce/2), a.options.Memory/(2*smallFile))
	for len(a.left) > 0 && a.opening.Len() < most && !a.left[0].Once && a.left[0].Size <= smallFile {
		source := a.take()
		a.opening.Start(func() *File { return open(source, a.options, smallFile) })
	}
	var f *File
	if a.opening.Len() > 0 {
		f = a.opening.Take()
	} else if source := a.take(); a.opened[source.Name] != nil {
		f = a.opened[source.Name]
	} else {
		f = open(source, a.options, 0)
	}
	if f.Reader == nil {
		return nil, f.err
	}
	return f, nil
}

func (a *filesAhead) take() files.Source {
	source := a.left[0]
	a.left = a.left[1:]
	return source
}

func (a *filesAhead) close() {
	for a.opening.Len() > 0 {
		if f := a.opening.Take(); f.Reader != nil {
			f.Close()
		}
	}
}

// open also reads about so many bytes of rows.
func open(source files.Source, options format.ReadOptions, bytes int) *File {
	f := &File{}
	f.Reader, f.err = format.Open(source, options)
	for bytes > 0 && f.err == nil {
		bytes -= 1 + f.read()
	}
	return f
}

// read returns the size of the chunk that it adds.
func (f *File) read() (bytes int) {
	var chunk table.Chunk
	chunk, f.err = f.Next()
	if f.err != nil {
		return 0
	}
	f.chunks = append(f.chunks, chunkAt{chunk, f.Progress()})
	return f.Table(chunk.Batch).Size()
}

// nextChunk returns io.EOF after the last.
func (f *File) nextChunk() (chunkAt, error) {
	if len(f.chunks) == 0 && f.err == nil {
		f.read()
	}
	if len(f.chunks) == 0 {
		return chunkAt{}, f.err
	}
	chunk := f.chunks[0]
	f.chunks = slices.Delete(f.chunks, 0, 1)
	return chunk, nil
}

// Open is for a survey. A pipe that it has opened goes on to the job, in Config.Opened.
func Open(source files.Source, options format.ReadOptions) (*File, error) {
	f := open(source, options, 1)
	if f.Reader == nil {
		return nil, f.err
	}
	return f, nil
}

// Sample has the first rows, which are still to come. It leaves it to the job's own reading to report an error.
func (f *File) Sample() *table.Table {
	if len(f.chunks) > 0 {
		first := []table.Range{{To: min(f.chunks[0].Rows, SampleRows)}}
		if rows, err := f.Table(f.chunks[0].Batch).Take(first, maxSampleBytes); err == nil {
			return rows
		}
	}
	return f.Table()
}

// NextBatch returns io.EOF after the last.
func (f *File) NextBatch() (table.Batch, error) {
	chunk, err := f.nextChunk()
	return chunk.Batch, err
}

// HasPipe holds if one of the sources can be read only once.
func HasPipe(sources []files.Source) bool {
	return slices.ContainsFunc(sources, func(s files.Source) bool { return s.Once })
}
