package table

// ChunkBytes ends a chunk early, however few its rows.
const ChunkBytes = 4 << 20

// Chunk is some rows of a file.
type Chunk struct {
	Batch
	// Lines has the line of each row of a text file.
	Lines []int
	// Blank counts the rows, and Skipped the other lines, that had only separators.
	Blank, Skipped int
}

// Chunks is a table that is read a chunk at a time. Each format gives one.
type Chunks struct {
	Fields   []*Field
	Metadata []KeyValue
	// Hint, if set, says what may be wrong with the file if its columns do not fit a model.
	Hint string
	// Next returns the next rows, which are the caller's to keep, or io.EOF.
	Next func() (Chunk, error)
	// Progress is the share that has been read. It is nil where the bytes read tell that.
	Progress func() float64
}
