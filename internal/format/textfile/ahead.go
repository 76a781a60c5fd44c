package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"

	"github.com/volley-inference/volley/internal/engine/parallel"
	"github.com/volley-inference/volley/internal/table"
)

// Spans of a text are read side by side, each on the guess that it starts with a row and
// that those before it teach nothing new. Where the guess was wrong, as with a quoted
// line break at its end, the span is read again in its turn. So the rows are those that
// one reader would find.

// ErrGoesOn is a row that does not end with its span.
var ErrGoesOn = errors.New("the row goes on in the next span")

// Format reads spans. Only its SpanReaders are used on other goroutines.
type Format[R SpanReader] interface {
	// Start begins with all that is known so far.
	Start(lines *Lines) R
	// Accept is given the readers in order, and takes over what each has learnt. It
	// reports false if one began with knowledge that has since changed.
	Accept(reader R) bool
}

// SpanReader has a RowReader.
type SpanReader interface {
	AppendRow(columns []table.Array) (Row, error)
}

// Bounds are those of reading ahead.
type Bounds struct {
	// Rows is the size of a chunk, and Memory the bytes of what is read ahead.
	Rows, Memory int
}

// spanMemory is about what a span and its rows take.
const spanMemory = 4 * maxSpanBytes

// ReadAhead gives the chunks of a text, which starts after so many lines.
func ReadAhead[R SpanReader](text io.Reader, lines int, fields []*table.Field, f Format[R], b Bounds) table.Chunks {
	a := &ahead[R]{
		cutter:   cutter{text: text},
		format:   f,
		fields:   withErrorField(fields),
		maxRows:  b.Rows,
		maxSpans: max(1, min(runtime.GOMAXPROCS(0)+2, b.Memory/spanMemory)),
		line:     lines,
	}
	return table.Chunks{Fields: a.fields, Next: a.next}
}

type ahead[R SpanReader] struct {
	cutter            cutter
	format            Format[R]
	fields            []*table.Field
	maxRows, maxSpans int

	guesses parallel.Queue[reading[R]]
	// taken counts the spans that have left the guesses, and isCut says that the last has joined them.
	taken int
	isCut bool

	// line is the last before the next span. end comes after the chunks.
	line   int
	chunks []table.Chunk
	end    error
}

// reading is what one span gave.
type reading[R SpanReader] struct {
	span
	reader R
	lines  *Lines
	chunks []table.Chunk
	err    error
}

func (a *ahead[R]) next() (table.Chunk, error) {
	for len(a.chunks) == 0 {
		if a.end != nil {
			return table.Chunk{}, a.end
		}
		a.readSpan()
	}
	chunk := a.chunks[0]
	a.chunks = slices.Delete(a.chunks, 0, 1)
	return chunk, nil
}

func (a *ahead[R]) readSpan() {
	r := a.takeGuess()
	if r.err != nil || !a.format.Accept(r.reader) {
		r = a.readAgain(r.span)
	} else {
		for _, chunk := range r.chunks {
			for i := range chunk.Lines {
				chunk.Lines[i] += a.line
			}
		}
		r.lines.Number += a.line
	}
	a.line = r.lines.Number - 1
	a.chunks = r.chunks
	a.cutter.spares = append(a.cutter.spares, r.text)
	switch {
	case r.err != nil && (r.end == nil || r.end == io.EOF): //nolint:errorlint // A wrapped EOF is a fault.
		a.end = r.err
	case r.end != nil && r.end != io.EOF: //nolint:errorlint // The same.
		a.end = fmt.Errorf("after line %d: %w", a.line, r.end)
	default:
		a.end = r.end
	}
}

// takeGuess starts no more while one is ready, since a pipe may be slow to fill the next.
func (a *ahead[R]) takeGuess() reading[R] {
	a.taken++
	for !a.isCut && a.guesses.Len() < min(a.maxSpans, a.taken) && !a.guesses.IsReady() {
		r := a.start(a.cutter.next(), 0)
		a.isCut = r.end != nil
		a.guesses.Start(func() reading[R] { return a.finish(r) })
	}
	return a.guesses.Take()
}

// readAgain knows the line and all that was learnt, and joins spans until their last row ends.
func (a *ahead[R]) readAgain(s span) reading[R] {
	for {
		r := a.finish(a.start(s, a.line))
		if r.err == nil {
			a.format.Accept(r.reader)
		}
		if !errors.Is(r.err, ErrGoesOn) || s.end != nil {
			return r
		}
		following := a.takeGuess().span
		s = span{slices.Concat(s.text, following.text), following.end}
	}
}

func (a *ahead[R]) start(s span, line int) reading[R] {
	lines := linesOf(s.text)
	lines.Number = line
	lines.HasMore = s.end != io.EOF //nolint:errorlint // A wrapped EOF is a fault.
	return reading[R]{span: s, lines: lines, reader: a.format.Start(lines)}
}

func (a *ahead[R]) finish(r reading[R]) reading[R] {
	c := newChunker(a.fields, a.maxRows, r.reader.AppendRow)
	if hasColumns := len(a.fields) > 1; hasColumns {
		c.expect(len(r.text), bytes.Count(r.text, []byte("\n"))+1)
	}
	for r.err == nil && !c.isOver {
		var chunk table.Chunk
		chunk, r.err = c.next()
		if r.err == nil {
			r.chunks = append(r.chunks, chunk)
		}
	}
	if r.err == io.EOF { //nolint:errorlint // A wrapped EOF is a fault.
		r.err = nil
	}
	return r
}
