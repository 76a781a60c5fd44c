package expr

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	// The worker's image has no zones of its own.
	_ "time/tzdata"

	"github.com/volley-inference/volley/internal/report/errtext"
)

const (
	second = int64(time.Second / time.Microsecond)
	day    = 24 * 60 * 60 * second
)

func toTime(micros int64) time.Time { return time.UnixMicro(micros).UTC() }

func floorDiv(a, b int64) int64 { return a/b - truth(a%b < 0) }

func part(of func(time.Time) int) []overload {
	return []overload{unary(moments, integers, sure(func(micros int64) int64 { return int64(of(toTime(micros))) }))}
}

var timeFunctions = map[string][]overload{
	"epoch":        {unary(moments, doubles, sure(func(micros int64) float64 { return float64(micros) / 1e6 }))},
	"year":         part(time.Time.Year),
	"month":        part(func(t time.Time) int { return int(t.Month()) }),
	"day":          part(time.Time.Day),
	"dayofweek":    part(func(t time.Time) int { return int(t.Weekday()) }),
	"hour":         part(time.Time.Hour),
	"minute":       part(time.Time.Minute),
	"to_timestamp": {unary(doubles, moments, fromSeconds)},
	"epoch_ms":     {unary(integers, clocks, func(millis int64) (int64, error) { return multiply(millis, 1000) })},
}

var errNoTime = errors.New("it is beyond the range of times")

func fromSeconds(seconds float64) (int64, error) {
	if !(math.Abs(seconds) < 9e12) {
		return 0, errNoTime
	}
	return int64(math.RoundToEven(seconds * 1e6)), nil
}

func inUnitsOf(unit int64) func(a, b int64) int64 {
	return func(a, b int64) int64 { return floorDiv(b, unit) - floorDiv(a, unit) }
}

func months(micros int64) int64 {
	year, month, _ := toTime(micros).Date()
	return int64(12*year + int(month))
}

// differences count the boundaries between two times.
var differences = map[string]func(a, b int64) int64{
	"second": inUnitsOf(second),
	"minute": inUnitsOf(60 * second),
	"hour":   inUnitsOf(60 * 60 * second),
	"day":    inUnitsOf(day),
	"week":   func(a, b int64) int64 { return inUnitsOf(day)(a, b) / 7 },
	"month":  func(a, b int64) int64 { return months(b) - months(a) },
	"year":   func(a, b int64) int64 { return int64(toTime(b).Year() - toTime(a).Year()) },
}

func dateDiff(unit string) (overload, error) {
	difference := differences[strings.TrimSuffix(strings.ToLower(unit), "s")]
	if difference == nil {
		return overload{}, errors.New(
			"date_diff starts with 'second', 'minute', 'hour', 'day', 'week', 'month' or 'year'")
	}
	return binary(moments, moments, integers, func(a, b int64) (int64, error) { return difference(a, b), nil }), nil
}

// atTimeZone turns a moment into the time on that zone's clocks, and the reverse.
func atTimeZone(name string, from Type) (overload, error) {
	zone, err := time.LoadLocation(name)
	if err != nil || name == "" || name == "Local" {
		return overload{}, fmt.Errorf("%s is no time zone; name one as in 'Europe/Oslo'", errtext.Quote(name))
	}
	offsetAt := func(micros int64) int64 {
		_, seconds := toTime(micros).In(zone).Zone()
		return int64(seconds) * second
	}
	if from != Clock && from != Date {
		return unary(moments, clocks, sure(func(micros int64) int64 { return micros + offsetAt(micros) })), nil
	}
	return unary(clocks, moments, sure(func(clock int64) int64 {
		// A time that comes twice is the later one, and one that is skipped has the offset from before.
		if later := offsetAt(clock + day); offsetAt(clock-later) == later {
			return clock - later
		}
		return clock - offsetAt(clock-day)
	})), nil
}

var isoTime = regexp.MustCompile(
	`^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(:\d\d(?:\.\d+)?)? ?(?:Z|UTC|([+-]\d\d):?(\d\d)?)?)?$`)

// parseTime takes one with no offset for UTC.
func parseTime(text []byte) (int64, error) {
	var t time.Time
	if t.UnmarshalText(text) == nil {
		return t.UnixMicro(), nil
	}
	if parts := isoTime.FindSubmatch(bytes.TrimSpace(text)); parts != nil {
		or := func(at int, otherwise string) []byte {
			if parts[at] == nil {
				return []byte(otherwise)
			}
			return parts[at]
		}
		whole := fmt.Appendf(nil, "%sT%s%s%s:%s", parts[1], or(2, "00:00"), or(3, ":00"), or(4, "+00"), or(5, "00"))
		if t.UnmarshalText(whole) == nil {
			return t.UnixMicro(), nil
		}
	}
	if _, err := strconv.ParseFloat(string(text), 64); err == nil {
		return 0, fmt.Errorf("%s is a number; to_timestamp makes a time of seconds, and epoch_ms of milliseconds",
			errtext.Quote(text))
	}
	return 0, fmt.Errorf("%s is no time such as 2026-01-31T09:30:00Z", errtext.Quote(text))
}

func formatTime(layout string) func(int64) ([]byte, error) {
	return func(micros int64) ([]byte, error) { return toTime(micros).AppendFormat(nil, layout), nil }
}
