package number

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/testkit"
)

func TestAPlainNumberIsReadAsStrconvReadsIt(t *testing.T) {
	sound := rapid.StringMatching(`-?[0-9]{1,21}(\.[0-9]{0,21})?([eE][-+]?[0-9]{1,2})?`)
	other := rapid.StringMatching(`[-+0-9._exXpin ,é]{0,12}`)
	testkit.Property(t, func(t *rapid.T) {
		for range 50 {
			isSound := rapid.Bool().Draw(t, "sound")
			cell := other.Draw(t, "other")
			if isSound {
				cell = sound.Draw(t, "number")
			}
			got, isPlain := ParsePlain([]byte(cell))
			want, err := strconv.ParseFloat(cell, 64)
			if isSound && !isPlain || isPlain && (err != nil || math.Float64bits(got) != math.Float64bits(want)) {
				t.Fatalf("%q gives %v, %v; want %v, %v", cell, got, isPlain, want, err)
			}
		}
	})
}

func TestSpellingsOfGoAreNotPlain(t *testing.T) {
	for _, cell := range []string{"1_000", "0x1p2", "-0X1p2", "inf", "nan", "", "-"} {
		if value, isPlain := ParsePlain([]byte(cell)); isPlain {
			t.Errorf("%q gives %v", cell, value)
		}
	}
}

func spansOf(cells []string) (text []byte, starts, ends []uint32) {
	for _, cell := range cells {
		starts = append(starts, uint32(len(text)))
		text = append(text, cell...)
		ends = append(ends, uint32(len(text)))
	}
	return text, starts, ends
}

func parseAll(cells []string) ([]float64, []Kind) {
	values, kinds := make([]float64, len(cells)), make([]Kind, len(cells))
	text, starts, ends := spansOf(cells)
	ParseSpans(text, starts, ends, values, kinds)
	return values, kinds
}

func TestASpanIsPlainOnlyIfJSONHasItAndIsThenReadAsByStrconv(t *testing.T) {
	cell := rapid.OneOf(
		rapid.StringMatching(`-?[0-9]{0,22}(\.[0-9]{0,22})?`), rapid.StringMatching(`-?[0-9]{1,3}(\.[09]{1,18})?`),
		rapid.StringMatching(`[-+0-9./:e ,é]{0,8}`), rapid.StringMatching(`[0-9.]{28,35}`))
	plain := regexp.MustCompile(`^-?(0|[1-9][0-9]*)(\.[0-9]+)?$`)
	testkit.Property(t, func(t *rapid.T) {
		cells := rapid.SliceOfN(cell, 100, 100).Draw(t, "cells")
		values, kinds := parseAll(cells)
		for i, cell := range cells {
			want, _ := strconv.ParseFloat(cell, 64)
			isPlain := plain.MatchString(cell)
			isRight := isPlain && math.Float64bits(values[i]) == math.Float64bits(want) &&
				strings.Contains(cell, ".") == (kinds[i] == Fractional)
			if kinds[i] != Other && !isRight || kinds[i] == Other && isPlain && len(cell) <= maxDigits && want != 0 {
				t.Fatalf("%q gives %v of kind %d", cell, values[i], kinds[i])
			}
		}
	})
}

func TestFloatsAndTheMiddlesBetweenThemAreRoundedAsByStrconv(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var cells []string
	for range 50_000 {
		value := random.NormFloat64() * math.Pow10(random.IntN(20)-3)
		// From 2^50 on, a few decimals reach the very middle between two floats.
		middle := strconv.Itoa(1<<50+random.IntN(1<<53)) + []string{"", ".5", ".25", ".125", ".126"}[random.IntN(5)]
		cells = append(cells, strconv.FormatFloat(value, 'f', -1, 64), strconv.FormatFloat(value, 'f', -1, 32), middle)
	}
	values, kinds := parseAll(cells)
	for i, cell := range cells {
		got, _ := ParsePlain([]byte(cell))
		if want, _ := strconv.ParseFloat(cell, 64); got != want || kinds[i] != Other && values[i] != want {
			t.Fatalf("%s gives %v, and as a span %v; want %v", cell, got, values[i], want)
		}
	}
}

func TestEveryPlaceOfAMarkIsFound(t *testing.T) {
	random := testkit.Random()
	for _, size := range []int{0, 1, 31, 32, 33, 100, 1024, 1056, 5000} {
		for _, letters := range []string{",", ",,,a", ",-+\xac\x00\xff0123456789", "a"} {
			text, want := make([]byte, size), []uint32{7}
			for at := range text {
				if text[at] = letters[random.IntN(len(letters))]; text[at] == ',' {
					want = append(want, uint32(at))
				}
			}
			testkit.Equal(t, "places", AppendPlaces([]uint32{7}, text, ','), want)
		}
	}
}

func TestNaNIsCountedInAnyStretch(t *testing.T) {
	random := testkit.Random()
	values := make([]float64, 50)
	var singles, doubles table.Array
	singles.Reset(table.NewNumber("", table.Float, 4))
	doubles.Reset(table.NewNumber("", table.Float, 8))
	for i := range values {
		values[i] = []float64{math.NaN(), math.Inf(-1), -1.5}[random.IntN(3)]
		singles.AppendFixed(binary.LittleEndian.AppendUint32(nil, math.Float32bits(float32(values[i]))))
		doubles.AppendWord(math.Float64bits(values[i]))
	}
	for to := range values {
		from := random.IntN(to + 1)
		want := strings.Count(fmt.Sprint(values[from:to]), "NaN")
		testkit.Equal(t, "counts", []int{CountNaN(&singles, from, to), CountNaN(&doubles, from, to)}, []int{want, want})
	}
}

func BenchmarkParseSpans(b *testing.B) {
	for _, bits := range []int{32, 64} {
		random := rand.New(rand.NewPCG(1, 2))
		cells := make([]string, 100_000)
		for i := range cells {
			cells[i] = strconv.FormatFloat(random.NormFloat64(), 'f', -1, bits)
		}
		text, starts, ends := spansOf(cells)
		values, kinds := make([]float64, len(cells)), make([]Kind, len(cells))
		each := func(name string, parse func()) {
			b.Run(name+strconv.Itoa(bits), func(b *testing.B) {
				for b.Loop() {
					parse()
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(cells)), "ns/number")
			})
		}
		each("spans", func() { ParseSpans(text, starts, ends, values, kinds) })
		each("strconv", func() {
			for i, cell := range cells {
				values[i], _ = strconv.ParseFloat(cell, 64)
			}
		})
	}
}

func TestAnyStretchIsCopiedWithNaNForItsNulls(t *testing.T) {
	random := testkit.Random()
	for _, kinds := range []int{3, 4} {
		var column table.Array
		column.Reset(table.NewNumber("", table.Float, 4))
		want := make([]float32, 100)
		for i := range want {
			kind := random.IntN(kinds)
			want[i] = []float32{float32(math.NaN()), float32(math.Inf(-1)), float32(i), 7}[kind]
			column.AppendFixed(binary.LittleEndian.AppendUint32(nil, math.Float32bits(want[i])))
		}
		for i := range want {
			if want[i] == 7 && kinds == 4 {
				column.SetNull(i)
				want[i] = float32(math.NaN())
			}
		}
		for from := range want {
			to := from + 1 + random.IntN(len(want)-from)
			got := make([]float32, to-from)
			count := CopyWithNaN(got, &column, from)
			testkit.Equal(t, "values", fmt.Sprint(got), fmt.Sprint(want[from:to]))
			testkit.Equal(t, "count", count, strings.Count(fmt.Sprint(got), "NaN"))
		}
	}
}
