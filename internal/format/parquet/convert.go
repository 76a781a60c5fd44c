package parquet

import (
	"cmp"
	"errors"
	"io"
	"math"
	"slices"
	"time"

	"github.com/parquet-go/parquet-go/format"

	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/wire"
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
	if err := l.convertType(v); err != nil || !l.isJulian {
		return err
	}
	return l.toGregorian(v)
}

func (l *leaf) convertType(v *values) error {
	var store func(dst, stored []byte) error
	switch isDecimal := l.field.Kind == table.Decimal; {
	case isDecimal && (l.physical == format.Int32 || l.physical == format.Int64):
		store = widenInteger
	case isDecimal:
		store = widenBigEndian
	case l.physical == format.Int96 && l.field.Unit == nanoseconds:
		store = int96ToNanos
	case l.physical == format.Int96 && l.field.Kind == table.Timestamp:
		store = int96To(l.field.Unit)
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

func int96To(unit int) func(dst, stored []byte) error {
	nanosPerUnit := int64(math.Pow10(3 * (nanoseconds - unit)))
	return func(dst, stored []byte) error {
		days, nanos := splitInt96(stored)
		if nanos%nanosPerUnit != 0 {
			return errNeedsNanos
		}
		le.PutUint64(dst, uint64(days*(nanosPerDay/nanosPerUnit)+nanos/nanosPerUnit))
		return nil
	}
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

// describeInt96 follows the schema of Spark, Arrow or pandas. With none, the times have no zone, and are in
// microseconds, which hold 9999-12-31, unless one needs more. Those of Impala and Hive may.
func (l *leaf) describeInt96(file *io.SectionReader, f *footer) {
	if l.physical != format.Int96 || l.field.Kind != table.Timestamp {
		return
	}
	zone := pandasZone(f.metadata("pandas"), l.field.Name)
	l.field.Zone = cmp.Or(l.field.Zone, zone)
	l.field.Metadata = append(l.field.Metadata, table.KeyValue{Key: wire.Int96Key, Value: cmp.Or(zone, "naive")})
	if f.metadata(sparkSchemaKey) != "" {
		l.field.Zone = cmp.Or(l.field.Zone, "UTC")
		return
	}
	if l.field.Unit == nanoseconds {
		return
	}
	for _, group := range f.Groups {
		if group.Rows <= 0 {
			continue
		}
		// Any other fault shows again when the rows are read.
		err := l.open(file, group.Columns[l.index].Chunk, probeBytes)
		for err == nil && l.valuesLeft > 0 {
			err = l.nextPage()
		}
		if errors.Is(err, errNeedsNanos) {
			l.field.Unit = nanoseconds
			return
		}
	}
}
