package parquet

import (
	"errors"
	"math"
	"slices"
	"time"

	"github.com/parquet-go/parquet-go/format"
	"golang.org/x/mod/semver"

	"github.com/volley-inference/volley/internal/table"
)

// Spark before 3.0, and later in its legacy mode, counts the days before October 1582 by the Julian
// calendar. Parquet and Arrow count all by the Gregorian one.
const (
	sparkVersionKey = "org.apache.spark.version"
	legacyDatesKey  = "org.apache.spark.legacyDateTime"
	legacyInt96Key  = "org.apache.spark.legacyINT96"
	sparkZoneKey    = "org.apache.spark.timeZone"

	firstGregorianDay = -141427
	// Before this day, in 1900, Spark's two calendars also give a zone other offsets.
	firstAgreedDay = -25567
	secondsPerDay  = 86400
)

// chooseCalendar marks a leaf whose old values have to be moved.
func (l *leaf) chooseCalendar(f *footer) {
	version := f.metadata(sparkVersionKey)
	mark, since := legacyDatesKey, "v3.0"
	if l.physical == format.Int96 {
		mark, since = legacyInt96Key, "v3.1"
	}
	isOld := version != "" && semver.Compare(semver.MajorMinor("v"+version), since) < 0
	field := l.field.Decoded()
	hasDays := field.Kind == table.Date && field.Width == 4 || field.Kind == table.Timestamp && field.HasZone()
	l.isJulian = hasDays && (isOld || f.has(mark))
	l.isUTC = slices.Contains([]string{"UTC", "Etc/UTC", "GMT", "Z", "+00:00"}, f.metadata(sparkZoneKey))
}

// toGregorian gives each value the day that Spark shows for it.
func (l *leaf) toGregorian(v *values) error {
	field := l.field.Decoded()
	unitsPerDay := secondsPerDay * int64(math.Pow10(3*field.Unit))
	moved := values{width: v.width, data: slices.Clone(v.data)}
	for i := range moved.count() {
		value := table.SignedAt(moved.data, moved.width, i)
		if field.Kind == table.Date {
			le.PutUint32(moved.at(i), uint32(gregorianDay(value)))
			continue
		}
		if value >= firstAgreedDay*unitsPerDay {
			continue
		}
		if !l.isUTC {
			return errors.New("it has times before 1900 in Spark's legacy calendar, whose meaning depends on the " +
				"writer's zone; write it again with " +
				"Spark's datetimeRebaseModeInWrite and int96RebaseModeInWrite CORRECTED")
		}
		day := (value - unitsPerDay + 1) / unitsPerDay
		le.PutUint64(moved.at(i), uint64(value+(gregorianDay(day)-day)*unitsPerDay))
	}
	*v = moved
	return nil
}

// gregorianDay takes and gives days since 1970.
func gregorianDay(julian int64) int64 {
	if julian >= firstGregorianDay {
		return julian
	}
	// Julian years repeat every four, counted here from the first of March of the year 0.
	const firstOfMarch, daysInFourYears = -719470, 1461
	days := julian - firstOfMarch
	cycles := int64(math.Floor(float64(days) / daysInFourYears))
	// The years from 2000 on have their leap days in the same places.
	within := time.Date(2000, time.March, 1+int(days-cycles*daysInFourYears), 0, 0, 0, 0, time.UTC)
	year := int(4*cycles) + within.Year() - 2000
	return time.Date(year, within.Month(), within.Day(), 0, 0, 0, 0, time.UTC).Unix() / secondsPerDay
}
