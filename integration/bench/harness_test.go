//go:build real

// These benchmarks set the built worker beside its peers. The sides take turns
// for several rounds, every score is checked, and the figure is the median of
// the rounds' ratios.
package bench

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/volley-inference/volley/integration/rig"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/number"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/model"
)

var (
	rounds = flag.Int("rounds", 5, "how often each side is measured")
	record = flag.String("record", "", "file to add the figures to, for py/plot.py")
)

func TestMain(m *testing.M) { rig.Main(m, 1) }

type side struct {
	name    string
	measure func() float64
}

// series has each side's figure in each round.
type series map[string][]float64

func takeTurns(b *testing.B, unit string, sides ...side) series {
	all := series{}
	for round := range *rounds {
		for i := range sides {
			s := sides[(round+i)%len(sides)]
			all[s.name] = append(all[s.name], s.measure())
		}
	}
	for _, s := range sides {
		fmt.Printf("  %-28s median %.5g %s of %.5g\n", s.name, median(all[s.name]), unit, all[s.name])
	}
	b.ReportMetric(0, "ns/op")
	return all
}

// steady triples the rounds, for a ratio in which a few percent matter.
func steady(b *testing.B) {
	*rounds *= 3
	b.Cleanup(func() { *rounds /= 3 })
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[len(sorted)/2] + sorted[(len(sorted)-1)/2]) / 2
}

// ratio reports one side over another, round by round.
func (s series) ratio(b *testing.B, over, under string) {
	ratios := make([]float64, len(s[over]))
	for i := range ratios {
		ratios[i] = s[over][i] / s[under][i]
	}
	b.ReportMetric(median(ratios), over+"/"+under)
	fmt.Printf("  %-28s from %.3g to %.3g\n", over+"/"+under, slices.Min(ratios), slices.Max(ratios))
	if *record == "" {
		return
	}
	file, err := os.OpenFile(*record, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	testkit.Must(b, err)
	testkit.Must(b, json.NewEncoder(file).Encode(map[string]any{"name": b.Name() + " " + over + "/" + under, "ratios": ratios}))
	testkit.Must(b, file.Close())
}

var keptData = flag.String("data", "", "a folder that keeps the benchmarks' tables and models from run to run")

var hasRelay bool

// data is the path of the relay, or of a file that py/make_data.py writes.
func data(b *testing.B, name string) string {
	if !hasRelay {
		rig.Run(b, exec.Command("go", "build", "-o", dataFolder(), "./relay")).Want(b, 0)
		hasRelay = true
	}
	makeFiles(b, "python", "make_data.py")
	return filepath.Join(dataFolder(), name)
}

func dataFolder() string { return cmp.Or(*keptData, rig.Shared) }

func makeFiles(b *testing.B, python, script string) {
	mark := filepath.Join(dataFolder(), script+".done")
	if _, err := os.Stat(mark); err != nil {
		rig.Run(b, rig.Command(rig.Tool(b, python+"/bin/python"), filepath.Join("py", script), dataFolder())).Want(b, 0)
		testkit.Must(b, os.WriteFile(mark, nil, 0o600))
		// Else the first rounds would share the disk with the writing of these.
		rig.Run(b, exec.Command("sync")).Want(b, 0)
	}
}

func floats(b *testing.B, name string) []float32 {
	return model.Values[float32](model.Tensor{Type: model.Float32, Data: testkit.ReadFile(b, data(b, name))})
}

func payloads(b *testing.B, name string) (all [][]byte) {
	for rest := testkit.ReadFile(b, data(b, name)); len(rest) > 0; {
		end := 4 + binary.LittleEndian.Uint32(rest)
		all, rest = append(all, rest[4:end]), rest[end:]
	}
	return all
}

// wantScores takes a batch whose first column is the id, and whose last of floats is the score.
func wantScores(b *testing.B, batch table.Batch, want []float32) {
	if rows := &batch.Columns[0]; rows.Field.Is(table.Objects) {
		for row := range batch.Rows {
			got := gjson.ParseBytes(rows.Bytes(row))
			if score := want[got.Get("id").Int()]; !(math.Abs(got.Get("prediction").Num-float64(score)) <= 1e-5) {
				b.Fatalf("a row is %s, want %v", got.Raw, score)
			}
		}
		return
	}
	last := len(batch.Columns) - 1
	for f := batch.Columns[last].Field; f.Kind != table.Float && !f.IsList() || strings.HasPrefix(f.Name, "shadow_"); f = batch.Columns[last].Field {
		last--
	}
	var scores []float64
	for row := range batch.Rows {
		id := idOf(&batch.Columns[0], row)
		// Of two probabilities, the second is known.
		scores = number.AppendFloats(scores[:0], &batch.Columns[last], row)
		if !(math.Abs(scores[len(scores)-1]-float64(want[id])) <= 1e-5) {
			b.Fatalf("row %d is %s, want %v", id, table.AppendJSONObject(nil, batch.Columns, row), want[id])
		}
	}
}

// idOf also reads the text that a CSV file's id stays.
func idOf(ids *table.Array, row int) int {
	ids, row = ids.At(row)
	if ids.Field.IsText() {
		id, _ := strconv.Atoi(string(ids.Bytes(row)))
		return id
	}
	return int(ids.Int(row))
}
