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
	// Choose, if set, is for a format that gains from reading less. It is given the Fields
	// before the first chunk, and returns those that the chunks then have.
	Choose func(fields []*Field, use func(*Field) Use) []*Field
	// Next returns the next rows, which are the caller's to keep, or io.EOF.
	Next func() (Chunk, error)
	// Progress is the share that has been read. It is nil where the bytes read tell that.
	Progress func() float64
}

// Use is what a column is read for.
type Use int

// The uses. A column that gives OnlyCategories to a model may come as a dictionary.
const (
	Unused Use = iota
	OnlyCategories
	Whole
)
