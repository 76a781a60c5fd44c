package number

//go:generate go run -C ../../asm ./number -pkg number -out ../table/number/scan_amd64.s -stubs ../table/number/scan_amd64.go

import (
	"bytes"
	"slices"
)

// Text files are mostly short numbers between marks. One at a time, each would cost more in calls and in
// waiting for the one before it than in reading, so these functions take a line or a column at once.

const vectorBytes = 32

// Kind says how a span is written.
type Kind = byte

// An Integer or a Fractional is as JSON would write it, with no exponent. Other may be a number too.
const (
	Other Kind = iota
	Integer
	Fractional
)

// ParseSpans reads each text[starts[i]:ends[i]] that is a plain number into values[i], and sets all kinds.
// Without values, it takes half the time.
func ParseSpans(text []byte, starts, ends []uint32, values []float64, kinds []Kind) {
	count := len(starts)
	if !hasVectors || count == 0 || len(text) == 0 {
		for i, start := range starts {
			var value float64
			value, kinds[i] = parseSpan(text[start:ends[i]])
			if values != nil {
				values[i] = value
			}
		}
		return
	}
	// The kernel loads the bytes before an end, so it takes the first spans from a copy that has some.
	var padded [vectorBytes + 1 + vectorBytes]byte
	head := padded[vectorBytes+1:]
	copy(head, text)
	// It checks the spans, and not the length of any list.
	var firstValue *float64
	if values != nil {
		firstValue = &values[:count][0]
	}
	parseSpans(&text[0], &head[0], len(text), &starts[0], &ends[:count][0], count, firstValue, &kinds[:count][0])
}

func parseSpan(span []byte) (float64, Kind) {
	d := ScanDecimal(span)
	switch {
	case d.Length == 0, d.Length < len(span), d.Whole > 1 && bytes.TrimPrefix(span, []byte("-"))[0] == '0':
		return 0, Other
	case d.Fraction == 0:
		return d.Value, Integer
	}
	return d.Value, Fractional
}

// AppendPlaces appends the offset of each byte of the text that is the mark.
func AppendPlaces(places []uint32, text []byte, mark byte) []uint32 {
	const step, spare = 32 * vectorBytes, 4
	from := 0
	for hasVectors && len(text)-from >= vectorBytes {
		size := min(step, len(text)-from) &^ (vectorBytes - 1)
		places = slices.Grow(places, size+spare)
		room := places[len(places):cap(places)]
		places = places[:len(places)+findPlaces(&text[0], from, from+size, mark, &room[0])]
		from += size
	}
	for {
		distance := bytes.IndexByte(text[from:], mark)
		if distance < 0 {
			return places
		}
		places = append(places, uint32(from+distance))
		from += distance + 1
	}
}
