package pick

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/volley-inference/volley/internal/format/jsonl"
	"github.com/volley-inference/volley/internal/format/textfile"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/testkit"
)

// picked tells, for each JSON row, its features as they were written, or why it fails.
func picked(t testkit.Fataler, config Config, rows ...string) []string {
	var input table.Table
	testkit.Must(t, jsonl.ReadMessage(&input, []byte(strings.Join(rows, "\n")+"\n")))
	config.MaxBytes = 1 << 20
	outcomes := make([]string, len(rows))
	fail := func(row int, reason string) { outcomes[row] = cmp.Or(outcomes[row], "fails: "+reason) }
	var values Picked
	testkit.Must(t, New(config).LayoutOf(input.Schema).Pick(&values, &input.Batches[0], fail))
	for row := range outcomes {
		if outcomes[row] != "" {
			continue
		}
		for feature := range config.Features {
			outcomes[row] += string(table.AppendText(nil, &values.Features[feature], row)) + ";"
		}
	}
	return outcomes
}

var amountAndAge = Config{Features: []Want{{Name: "amount"}, {Name: "age"}}}

var untidy = map[string]string{
	`{"amount": 1, "age": 2}`:              "1;2;",
	`{"age": 2, "Amount": 3}`:              "3;2;",
	`{"data": {"amount": 4, "age": 5}}`:    "4;5;",
	`{"amount": null, "age": 2}`:           ";2;",
	`{"amt": 1, "age": 2}`:                 `"amount" is absent`,
	`{"refund": {"amount": 9}, "age": 2}`:  `only found as "refund.amount"`,
	`{"AMOUNT": 1, "Amount": 2, "age": 2}`: "matches 2",
	`{"amount": 1, "amount": 2, "age": 2}`: "fails",
	`{"other": 1}`:                         "fails",
}

func TestARowIsPickedByItsOwnKeys(t *testing.T) {
	for row, want := range untidy {
		testkit.WantText(t, picked(t, amountAndAge, row)[0], want)
	}
}

func TestNeighboursChangeNothing(t *testing.T) {
	all := slices.Sorted(maps.Keys(untidy))
	testkit.Property(t, func(t *rapid.T) {
		rows := rapid.SliceOfN(rapid.SampledFrom(all), 2, 12).Draw(t, "rows")
		for i, got := range picked(t, amountAndAge, rows...) {
			testkit.Equal(t, rows[i], got, picked(t, amountAndAge, rows[i])[0])
		}
	})
}

func TestAnAbsentKeyMayBeSaidToBeNull(t *testing.T) {
	config := Config{Features: []Want{{Name: "amount", Absent: IsNull}, {Name: "age"}}}
	got := picked(t, config, `{"age": 2}`, `{"amount": 1}`)
	testkit.Equal(t, "the first", got[0], ";2;")
	testkit.WantText(t, got[1], `"age" is absent`)
}

func TestAFileOfRareKeysIsRefusedForThatAlone(t *testing.T) {
	var text strings.Builder
	for i := range 2000 {
		fmt.Fprintf(&text, `{"amount": 1, "age": 2, "k%d": 1}`+"\n", i)
	}
	bounds := textfile.Bounds{Rows: 10}
	keys, err := jsonl.Learn(strings.NewReader(text.String()), false, bounds)
	testkit.Must(t, err)
	chunks := keys.Read(strings.NewReader(text.String()), bounds)
	chunk, err := chunks.Next()
	testkit.Must(t, err)
	for _, takesRest := range []bool{false, true} {
		config := Config{Features: amountAndAge.Features, TakesRest: takesRest, MaxBytes: 1 << 20}
		layout := New(config).LayoutOf(&table.Schema{Fields: chunks.Fields})
		testkit.WantText(t, fmt.Sprint(layout.Problems), "so few keys in common")
		fail := func(_ int, reason string) { t.Error("a row has a fault of its own:", reason) }
		testkit.Must(t, layout.Pick(&Picked{}, &chunk.Batch, fail))
	}
}
