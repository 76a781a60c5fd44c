package number

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"

	"pgregory.net/rapid"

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
			next := rapid.StringMatching(`[-0-9.e]{0,50}`).Draw(t, "next cells")
			got, isPlain := ParsePlain([]byte(cell+next), len(cell))
			text := []byte(cell + next)
			if quick, plain := ScanDecimal(text, len(cell)), scanAny([]byte(cell)); quick != plain {
				t.Fatalf("%q before %q gives %+v, and the portable way %+v", cell, next, quick, plain)
			}
			want, err := strconv.ParseFloat(cell, 64)
			if isSound && !isPlain || isPlain && (err != nil || math.Float64bits(got) != math.Float64bits(want)) {
				t.Fatalf("%q gives %v, %v; want %v, %v", cell, got, isPlain, want, err)
			}
		}
	})
}

func TestSpellingsOfGoAreNotPlain(t *testing.T) {
	for _, cell := range []string{"1_000", "0x1p2", "-0X1p2", "inf", "nan", "", "-"} {
		if value, isPlain := ParsePlain([]byte(cell), len(cell)); isPlain {
			t.Errorf("%q gives %v", cell, value)
		}
	}
}

func BenchmarkParsePlain(b *testing.B) {
	for _, bits := range []int{32, 64} {
		random := rand.New(rand.NewPCG(1, 2))
		var text []byte
		ends := make([]int, 100_000)
		for i := range ends {
			text = strconv.AppendFloat(text, random.NormFloat64(), 'f', -1, bits)
			ends[i] = len(text)
		}
		each := func(name string, parse func(from, to int)) {
			b.Run(name+strconv.Itoa(bits), func(b *testing.B) {
				for b.Loop() {
					from := 0
					for _, to := range ends {
						parse(from, to)
						from = to
					}
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(ends)), "ns/number")
			})
		}
		each("plain", func(from, to int) { ParsePlain(text[from:], to-from) })
		each("strconv", func(from, to int) { _, _ = strconv.ParseFloat(string(text[from:to]), 64) })
	}
}

func TestFloatsAndTheMiddlesBetweenThemAreRoundedAsByStrconv(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 50_000 {
		value := random.NormFloat64() * math.Pow10(random.IntN(20)-3)
		// From 2^50 on, a few decimals reach the very middle between two floats.
		middle := strconv.Itoa(1<<50+random.IntN(1<<53)) + []string{"", ".5", ".25", ".125", ".126"}[random.IntN(5)]
		for _, cell := range []string{strconv.FormatFloat(value, 'f', -1, 64), strconv.FormatFloat(value, 'f', -1, 32), middle} {
			got, _ := ParsePlain([]byte(cell+"1234567890123456"), len(cell))
			if want, _ := strconv.ParseFloat(cell, 64); got != want {
				t.Fatalf("%s gives %v, want %v", cell, got, want)
			}
		}
	}
}
