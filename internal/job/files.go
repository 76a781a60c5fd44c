package job

import (
	"runtime"
	"slices"

	"github.com/volley-inference/volley/internal/files"
	"github.com/volley-inference/volley/internal/format"
	"github.com/volley-inference/volley/internal/parallel"
	"github.com/volley-inference/volley/internal/table"
)

// smallFile is the size up to which a file has too little to read its parts side by side.
const smallFile = table.ChunkBytes

// filesAhead opens files in their order. Small ones are read side by side, ahead of their turn.
type filesAhead struct {
	// left have not been opened.
	left    []files.Source
	options format.ReadOptions
	opening parallel.Queue[*openFile]
}

// openFile gives its chunks, and then err if that is set.
type openFile struct {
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
func (a *filesAhead) next() (*openFile, error) {
	most := min(max(runtime.GOMAXPROCS(0), filesAtOnce/2), a.options.Memory/(2*smallFile))
	for len(a.left) > 0 && a.opening.Len() < most && !a.left[0].Once && a.left[0].Size <= smallFile {
		source := a.take()
		a.opening.Start(func() *openFile { return open(source, a.options, smallFile) })
	}
	var f *openFile
	if a.opening.Len() > 0 {
		f = a.opening.Take()
	} else {
		f = open(a.take(), a.options, 0)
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
func open(source files.Source, options format.ReadOptions, bytes int) *openFile {
	f := &openFile{}
	f.Reader, f.err = format.Open(source, options)
	for bytes > 0 && f.err == nil {
		bytes -= 1 + f.read()
	}
	return f
}

// read returns the size of the chunk that it adds.
func (f *openFile) read() (bytes int) {
	var chunk table.Chunk
	chunk, f.err = f.Next()
	if f.err != nil {
		return 0
	}
	f.chunks = append(f.chunks, chunkAt{chunk, f.Progress()})
	return f.Table(chunk.Batch).Size()
}

// nextChunk returns io.EOF after the last.
func (f *openFile) nextChunk() (chunkAt, error) {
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
