//go:build real

package real

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/volley-inference/volley/integration/rig"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/testkit/natstest"
)

var expressionSeeds = flag.Int("expression-seeds", 1, "how many tables the tests beside DuckDB draw in each format")

func TestExpressionsAndWindowsEqualDuckDBs(t *testing.T) {
	t.Parallel()
	for seed := range *expressionSeeds {
		for _, format := range []string{"arrows", "jsonl", "csv"} {
			script(t, "expressions.py", format, strconv.Itoa(seed), "40", t.TempDir())
		}
		for _, format := range []string{"parquet", "json", "csv"} {
			script(t, "windows.py", format, strconv.Itoa(seed), t.TempDir())
		}
	}
}

func TestTheFraudExampleFromTrainingToServing(t *testing.T) {
	t.Parallel()
	const name = "docs/features.md"
	page := rig.NewPage(t, rig.Tool(t, "python/bin"), rig.Tool(t, "bin"))
	rig.WantOutputOf(t, name, page.Run(name))
	testkit.WantText(t, string(testkit.ReadFile(t, rig.Path("examples", "fraud", "volley.yaml"))), rig.Blocks(t, name, "yaml")[0])
	js := natstest.Connect(t, "nats://"+page.Broker)
	js.AwaitAcks("fraud")
	script(t, "fraud.py", page.Folder, js.URL)
}

// untidyPayment has ties, late rows, times far ahead and bad values, and numbers that cancel.
func untidyPayment(random *rand.Rand, id int, now time.Time) string {
	at := now.Truncate(20 * time.Millisecond)
	amount := fmt.Sprint([]float64{1e12, -1e12, 0, 0}[random.IntN(4)] + random.Float64())
	switch draw := random.IntN(100); {
	case draw < 20:
		at = at.Add(-time.Duration(random.IntN(1500)) * time.Millisecond)
	case draw == 20:
		at = at.AddDate(1, 0, 0)
	case draw == 21:
		amount = `"much"`
	}
	return fmt.Sprintf(`{"id":%d,"card":%d,"shop":%d,"time":%q,"amount":%s}`,
		id, random.IntN(20), random.IntN(40), at.Format(time.RFC3339Nano), amount)
}

// The windows are seconds long, so that most workers start in the middle of the stream.
func TestChaosLeavesAStreamsWindowsEqualToTheFiles(t *testing.T) {
	flags := []string{
		"--model", "none", "--late", "1s", "--where", "id % 10 > 0",
		"--window", "w=PARTITION BY card ORDER BY time RANGE INTERVAL 2 SECONDS PRECEDING",
		"--window", "all=ORDER BY time RANGE INTERVAL 1 SECOND PRECEDING EXCLUDE CURRENT ROW",
		"--select", "id, count(*) OVER w AS n, sum(amount) OVER w AS sum, count(DISTINCT shop) OVER w AS shops, " +
			"stddev(amount) OVER w AS spread, min(amount) OVER all AS least, avg(amount) OVER all AS mean",
	}
	nodes, random := rig.StartCluster(t, ""), testkit.Random()
	js := natstest.Connect(t, nodes[0].URL)
	workers := make([]*rig.Process, 3)
	command := func(i int) []string {
		return append([]string{"--name", "m", "--nats", nodes[i].URL, "--ack-wait", "2s", "--route", "big.{card} when shops > 30"}, flags...)
	}
	for i := range workers {
		workers[i] = rig.StartRun(t, command(i)...)
	}
	var all []string
	const kills = 12
	for range kills {
		for began := time.Now(); time.Since(began) < 1500*time.Millisecond; time.Sleep(5 * time.Millisecond) {
			var messages [][]byte
			for range 5 {
				first := len(all)
				for range 1 + random.IntN(2)*random.IntN(8) {
					all = append(all, untidyPayment(random, len(all), time.Now()))
				}
				messages = append(messages, []byte(strings.Join(all[first:], "\n")))
			}
			js.Send("volley.m.in", messages...)
		}
		i := random.IntN(len(workers))
		workers[i].Kill()
		workers[i] = rig.Start(t, rig.Worker(append([]string{"run"}, command(i)...)...))
	}
	js.AwaitAcks("m")

	var got []gjson.Result
	for _, msg := range js.All("volley.m.out") {
		gjson.ForEachLine(string(msg.Data()), func(row gjson.Result) bool { got = append(got, row); return true })
	}
	slices.SortFunc(got, func(a, b gjson.Result) int { return int(a.Get("id").Int() - b.Get("id").Int()) })
	file := testkit.WriteFile(t, "all.jsonl", strings.Join(all, "\n"))
	want := strings.Split(strings.TrimSpace(rig.Succeed(t, append([]string{"score", file, "--format", "jsonl", "--max-failed", "50%"}, flags...)...)), "\n")
	testkit.Equal(t, "rows", len(got), len(want))
	failed, routed := 0, 0
	for i, line := range want {
		for name, value := range gjson.Parse(line).Map() {
			own := got[i].Get(name)
			if difference := own.Num - value.Num; own.Type != value.Type || max(difference, -difference) > 1e-9*max(1, value.Num, -value.Num) {
				t.Fatalf("the stream has %s\nand the file %s", got[i].Raw, line)
			}
		}
		if got[i].Get("_error").Type != gjson.Null {
			failed++
		} else if got[i].Get("shops").Int() > 30 {
			routed++
		}
	}
	testkit.Equal(t, "routed rows", js.Count("big.*"), routed)
	testkit.Equal(t, "some rows have failed, and most have not", failed > 0 && failed < len(want)/4, true)
	t.Logf("%d rows through %d kills: %d failed, %d routed", len(all), kills, failed, routed)
}
