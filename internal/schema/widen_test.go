package schema

import (
	"testing"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/volley-inference/volley/internal/format/ipc"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/testkit"
)

func arrayOf(t *testing.T, kind arrow.DataType, values string) *table.Array {
	parsed, err := ipc.ParseOwn(testkit.Stream(t, testkit.Col("c", kind, values)))
	testkit.Must(t, err)
	return &parsed.Batches[0].Columns[0]
}

func TestAValueIsCastOnlyIfItStaysTheSame(t *testing.T) {
	p := arrow.PrimitiveTypes
	micros, nanos := &arrow.TimestampType{Unit: arrow.Microsecond}, &arrow.TimestampType{Unit: arrow.Nanosecond}
	for _, c := range []struct {
		from, other          arrow.DataType
		fits, text, overflow string
	}{
		{p.Int64, p.Float32, "[-9007199254740992]", "-9007199254740992.0", "[9007199254740993]"},
		{p.Uint64, p.Int8, "[9223372036854775807]", "9223372036854775807", "[9223372036854775808]"},
		{p.Uint8, p.Int8, "[255]", "255", ""},
		{micros, nanos, `["1969-01-01T00:00:00.5"]`, "1969-01-01T00:00:00.5", "[253402214400000000]"},
		{&arrow.Decimal128Type{Precision: 38, Scale: 1}, &arrow.Decimal128Type{Precision: 5, Scale: 3}, `["-1.5"]`, "-1.500", ""},
		{arrow.ListOf(p.Int64), arrow.ListOf(p.Float64), "[[1, null]]", "[1.0,null]", "[[9007199254740993]]"},
	} {
		given := arrayOf(t, c.from, c.fits)
		wider := Wider(given.Field, arrayOf(t, c.other, "[]").Field)
		cast, err := Cast(given, wider)
		testkit.Must(t, err)
		testkit.Equal(t, wider.Type(), string(table.AppendText(nil, &cast, 0)), c.text)
		if c.overflow != "" {
			_, err = Cast(arrayOf(t, c.from, c.overflow), wider)
			testkit.WantError(t, err, "does not hold it")
		}
	}
	zoned := arrayOf(t, arrow.FixedWidthTypes.Timestamp_us, "[1]")
	naive := arrayOf(t, micros, "[]").Field
	_, err := Cast(zoned, naive)
	testkit.Equal(t, "a zone is not dropped", []bool{Wider(zoned.Field, naive) == nil, err != nil}, []bool{true, true})
}
