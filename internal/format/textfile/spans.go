package textfile

import (
	"bytes"
	"errors"
	"io"
	"slices"
)

// Spans start small, as a file is often opened only for its first rows.
const firstSpanBytes, maxSpanBytes = 64 << 10, 1 << 20

// span is whole lines of a text.
type span struct {
	text []byte
	// end is nil if more follows, and else io.EOF or why no more can be read.
	end error
}

// cutter makes spans by the bytes alone, so that they are the same in every run.
type cutter struct {
	text io.Reader
	size int
	rest []byte
	// spares are spans that nobody uses any more.
	spares [][]byte
	// hasPaused says that the last span was cut short for that.
	hasPaused bool
}

func (c *cutter) next() span {
	c.size = min(max(2*c.size, firstSpanBytes), maxSpanBytes)
	block := c.rest
	for {
		// A long line doubles the block.
		known := len(block)
		size := known + max(c.size, known)
		block = append(c.newBlock(size), block...)
		count, err := readUntilFull(c.text, block[known:size])
		block = block[:known+count]
		c.hasPaused = errors.Is(err, ErrPaused)
		if c.hasPaused {
			end := bytes.LastIndexByte(block, '\n') + 1
			c.rest = block[end:]
			return span{text: block[:end]}
		}
		if errors.Is(err, io.EOF) || len(block) > 2*MaxRowBytes {
			return span{block, io.EOF}
		}
		if end := endOfLines(block); end > 0 || err != nil {
			c.rest = block[end:]
			return span{block[:end], err}
		}
	}
}

// newBlock is empty, and has room for so many bytes. It spares a large file the clearing of new memory.
func (c *cutter) newBlock(size int) []byte {
	for len(c.spares) > 0 {
		spare := c.spares[0]
		c.spares = slices.Delete(c.spares, 0, 1)
		if cap(spare) >= size {
			return spare[:0]
		}
	}
	// The rest of a line is seldom longer, so the block will do again.
	return make([]byte, 0, size+size/64)
}

// readUntilFull is io.ReadFull, which would not tell the end of a text from a download that broke off.
func readUntilFull(text io.Reader, p []byte) (count int, err error) {
	for count < len(p) && err == nil {
		var n int
		n, err = text.Read(p[count:])
		count += n
	}
	return count, err
}

// endOfLines prefers a line end with an even number of quotes before it, which is
// unlikely to lie inside a cell. It is 0 if the block has none.
func endOfLines(block []byte) int {
	last := bytes.LastIndexByte(block, '\n') + 1
	if last == 0 {
		return endOfCRLines(block)
	}
	quotes := bytes.Count(block[:last], []byte(`"`))
	for end := last; end > last/2; {
		if quotes%2 == 0 {
			return end
		}
		start := bytes.LastIndexByte(block[:end-1], '\n') + 1
		quotes -= bytes.Count(block[start:end], []byte(`"`))
		end = start
	}
	return last
}

// endOfCRLines finds a CR that stands alone, as one beside another may be part of a CRLF.
func endOfCRLines(block []byte) int {
	for end := len(block) - 1; end > 1; end-- {
		if block[end-1] == '\r' && block[end-2] != '\r' && block[end] != '\r' {
			return end
		}
	}
	return 0
}
