package parquet

import (
	"bytes"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/parquet/pqarrow"

	"github.com/volley-inference/volley/internal/testkit"
)

// The Julian day numbers are those of the astronomers' tables.
func TestAJulianDateKeepsItsName(t *testing.T) {
	for name, julianDay := range map[string]int64{
		"0001-01-01": 1721424, "0000-03-01": 1721118, "0333-01-27": 1842713, "0837-04-10": 2026872,
		"1000-03-01": 2086367, "1582-10-04": 2299160, "1582-10-15": 2299161, "2000-01-01": 2451545,
	} {
		day := time.Unix(gregorianDay(julianDay-unixEpochDay)*secondsPerDay, 0).UTC()
		testkit.Equal(t, "day", day.Format(time.DateOnly), name)
	}
}

func TestOldValuesMoveOnlyInAFileOfSparksLegacyCalendar(t *testing.T) {
	const firstDay, firstJulianDay = -719162, -719164
	for _, c := range []struct {
		keys, values []string
		want         int64
	}{
		{[]string{sparkVersionKey}, []string{"3.5.1"}, firstJulianDay},
		{[]string{sparkVersionKey, legacyDatesKey, sparkZoneKey}, []string{"3.5.1", "", "UTC"}, firstDay},
		{[]string{sparkVersionKey, sparkZoneKey}, []string{"2.4.8", "UTC"}, firstDay},
		{[]string{sparkVersionKey, legacyDatesKey}, []string{"3.5.1", ""}, 0},
	} {
		const microsPerDay = secondsPerDay * 1_000_000
		record := testkit.Record(t, testkit.Col("day", arrow.FixedWidthTypes.Date32, fmt.Sprint([]int{firstJulianDay})),
			testkit.Col("time", arrow.FixedWidthTypes.Timestamp_us, `["0000-12-30T12:00:00Z"]`))
		var file bytes.Buffer
		writer, err := pqarrow.NewFileWriter(record.Schema(), &file, nil, pqarrow.DefaultWriterProps())
		testkit.Must(t, err)
		for i, key := range c.keys {
			testkit.Must(t, writer.AppendKeyValueMetadata(key, c.values[i]))
		}
		testkit.Must(t, errors.Join(writer.Write(record), writer.Close()))
		chunks, err := Read(bytes.NewReader(file.Bytes()), int64(file.Len()), 10)
		testkit.Must(t, err)
		chunk, err := chunks.Next()
		if c.want == 0 {
			testkit.WantError(t, err, `"time"`, "legacy calendar")
			continue
		}
		testkit.Must(t, err)
		got := []int64{chunk.Columns[0].Int(0), chunk.Columns[1].Int(0)}
		testkit.Equal(t, fmt.Sprint(c.values), got, []int64{c.want, c.want*microsPerDay + microsPerDay/2})
	}
}
