package ipc

import (
	"fmt"

	"github.com/volley-inference/volley/internal/table"
)

// RowTooLargeError names a row that does not fit in a message, even alone.
type RowTooLargeError struct{ Row, Limit int }

func (e *RowTooLargeError) Error() string {
	return fmt.Sprintf("row %d does not fit in a message of %d bytes", e.Row+1, e.Limit)
}

// Split writes the rows, in order, as streams of at most limits.Bytes and
// limits.Rows each. The same stream always splits the same way. standIn, if
// set, gives the stream to yield for a row that does not fit even alone.
func Split(
	s *table.Table,
	limits Limits,
	yield func(rows table.Range, data []byte) error,
	standIn func(row int) ([]byte, error),
) error {
	rows := s.Rows()
	if rows == 0 {
		data := AppendStream(nil, &table.Table{Schema: s.Schema, Metadata: s.Metadata})
		if len(data) > limits.Bytes {
			return fmt.Errorf("the schema does not fit in a message of %d bytes", limits.Bytes)
		}
		return yield(table.Range{}, data)
	}
	count := limits.Rows
	if size := s.Size(); size > limits.Bytes {
		count = min(count, rowsToFill(rows, size, limits.Bytes))
	}
	for from := 0; from < rows; {
		part := table.Range{From: from, To: from + min(count, rows-from)}
		data := EncodeRows(s, part, limits.Bytes)
		taken := part.To - part.From
		if taken == 1 && (data == nil || len(data) > limits.Bytes) {
			if standIn == nil {
				return &RowTooLargeError{Row: from, Limit: limits.Bytes}
			}
			var err error
			data, err = standIn(from)
			if err != nil {
				return err
			}
		}
		switch {
		case data == nil:
			count = taken / 2
		case len(data) > limits.Bytes && taken > 1:
			count = rowsToFill(taken, len(data), limits.Bytes)
		default:
			if err := yield(part, data); err != nil {
				return err
			}
			from = part.To
			count = min(limits.Rows, max(taken, rowsToFill(taken, len(data), limits.Bytes)))
		}
	}
	return nil
}

// rowsToFill aims a little low, as rows differ in size.
func rowsToFill(rows, size, limit int) int {
	return max(1, int(0.9*float64(rows)*float64(limit)/float64(size)))
}

// EncodeRows writes some rows as a stream. It returns nil for rows that are far
// larger than maxBytes.
func EncodeRows(s *table.Table, rows table.Range, maxBytes int) []byte {
	part, err := s.Part(rows, maxBytes)
	if err != nil {
		return nil
	}
	return AppendStream(nil, part)
}

// maxCopiedBytes bounds rows whose views or runs repeat one large value.
const maxCopiedBytes = 128 << 20

// CopyRows writes some rows of a stream that was read before as a stream of their own.
func CopyRows(payload []byte, ranges []table.Range) ([]byte, error) {
	stream, err := ParseOwn(payload)
	if err == nil {
		stream, err = stream.Take(ranges, maxCopiedBytes)
	}
	if err != nil {
		return nil, err
	}
	return AppendStream(nil, stream), nil
}
