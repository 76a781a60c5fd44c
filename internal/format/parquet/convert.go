package parquet

import (
	"errors"
	"io"
	"math"
	"slices"
	"time"

	"github.com/parquet-go/parquet-go/format"

	"github.com/volley-inference/volley/internal/table"
)

// storedWidth is the bytes of a value in the file, and width those in the table. Both
// are 0 for values of any length.
func (l *leaf) storedWidth() int {
	if l.physical == format.FixedLenByteArray {
		return l.fixedWidth
	}
	return physicalWidths[l.physical]
}

func (l *leaf) width() int {
	if f := l.field.Decoded(); f.Layout() == table.LayoutFixed {
		return f.Width
	}
	return l.storedWidth()
}

// convert turns values as they are stored into those of the field.
func (l *leaf) convert(v *values) error {
	var store func(dst, stored []byte) error
	switch isDecimal := l.field.Kind == table.Decimal; {
	case isDecimal && (l.physical == format.Int32 || l.physical == format.Int64):
		store = widenInteger
	case isDecimal:
		store = widenBigEndian
	case l.physical == format.Int96 && l.field.Unit == nanoseconds:
		store = int96ToNanos
	case l.physical == format.Int96 && l.field.Kind == table.Timestamp:
		store = int96ToMicros
	case l.width() < v.width:
		store = narrowInteger
	default:
		return nil
	}
	converted := values{width: l.width(), data: make([]byte, v.count()*l.width())}
	for i := range v.count() {
		if err := store(converted.at(i), v.at(i)); err != nil {
			return err
		}
	}
	*v = converted
	return nil
}

func narrowInteger(dst, stored []byte) error {
	copy(dst, stored)
	return nil
}

func widenInteger(dst, stored []byte) error {
	extendSign(dst, copy(dst, stored))
	return nil
}

func widenBigEndian(dst, stored []byte) error {
	// A writer may use more bytes than the digits need.
	for len(stored) > len(dst) {
		if stored[0] != byte(int8(stored[1])>>7) {
			return errors.New("a decimal has more digits than its type says")
		}
		stored = stored[1:]
	}
	size := copy(dst, stored)
	slices.Reverse(dst[:size])
	extendSign(dst, size)
	return nil
}

func extendSign(number []byte, size int) {
	isNegative := size > 0 && number[size-1] >= 0x80
	for i := size; i < len(number) && isNegative; i++ {
		number[i] = 0xFF
	}
}

const (
	// unixEpochDay is 1970-01-01 as a Julian day.
	unixEpochDay = 2440588
	nanosPerDay  = int64(24 * time.Hour)
)

// splitInt96 gives the days since 1970, and the time into that day.
func splitInt96(stored []byte) (days, nanos int64) {
	return int64(int32(le.Uint32(stored[8:]))) - unixEpochDay, int64(le.Uint64(stored))
}

var errNeedsNanos = errors.New("its times have nanoseconds")

func int96ToMicros(dst, stored []byte) error {
	days, nanos := splitInt96(stored)
	if nanos%1000 != 0 {
		return errNeedsNanos
	}
	le.PutUint64(dst, uint64(days*(nanosPerDay/1000)+nanos/1000))
	return nil
}

func int96ToNanos(dst, stored []byte) error {
	days, nanos := splitInt96(stored)
	moment := time.Unix(days*86400, nanos)
	if moment.Before(time.Unix(0, math.MinInt64)) || moment.After(time.Unix(0, math.MaxInt64)) {
		return errors.New("it has both nanoseconds and years outside 1678 to 2262, which no timestamp type holds; " +
			"write it in microseconds")
	}
	le.PutUint64(dst, uint64(moment.UnixNano()))
	return nil
}

// chooseInt96Unit reads the column through, unless its writer has only microseconds.
// Those hold 9999-12-31, and Spark reads them. Impala and Hive may have nanoseconds.
func (l *leaf) chooseInt96Unit(file *io.SectionReader, f *footer) {
	if l.physical != format.Int96 || l.field.Unit == nanoseconds || f.metadata(sparkSchemaKey) != "" {
		return
	}
	for _, group := range f.Groups {
		if group.Rows <= 0 {
			continue
		}
		// Any other fault shows again when the rows are read.
		err := l.open(file, group.Columns[l.index].Chunk, maxReadAhead)
		for err == nil && l.valuesLeft > 0 {
			err = l.nextPage()
		}
		if errors.Is(err, errNeedsNanos) {
			l.field.Unit = nanoseconds
			return
		}
	}
}
