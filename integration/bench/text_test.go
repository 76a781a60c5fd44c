//go:build real

package bench

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/volley-inference/volley/integration/rig"
	"github.com/volley-inference/volley/internal/testkit"
)

// texts is a table to embed, and the file in which a peer has left its embeddings.
type texts struct {
	rows       float64
	file, want string
}

func writeTexts(b *testing.B, rows int) texts {
	folder := b.TempDir()
	t := texts{float64(rows), filepath.Join(folder, "texts.parquet"), filepath.Join(folder, "want.parquet")}
	rig.Python(b, "py/embed.py", "write", t.file, strconv.Itoa(rows))
	return t
}

func (t texts) peer(b *testing.B, name, way, model string, more ...string) side {
	return side{name, func() float64 {
		return t.rows / timed(b, "python", "embed.py", append([]string{way, model, t.file, t.want}, more...)...)
	}}
}

// worker takes the summary's seconds, which leave out the loading of the model, as the peers' do.
func (t texts) worker(b *testing.B, model string) side {
	return side{"worker", func() float64 {
		output := filepath.Join(b.TempDir(), "out.parquet")
		summary := rig.Succeed(b, "score", t.file, "--model", model, "--onnx-library", rig.Tool(b, "python"), "--json", "-o", output)
		rig.Python(b, "py/embed.py", "compare", t.want, output)
		return t.rows / gjson.Get(summary, "seconds").Num
	}}
}

func BenchmarkTextInProcess(b *testing.B) {
	t, model := writeTexts(b, 1000), rig.Tool(b, "minilm")
	all := takeTurns(b, "rows/s", t.peer(b, "sorted", "sorted", model), t.peer(b, "unsorted", "unsorted", model), t.worker(b, model))
	all.ratio(b, "worker", "sorted")
	all.ratio(b, "worker", "unsorted")
}

// BenchmarkTextThroughLlama sets the worker, which finds its own concurrency, beside the best of several.
func BenchmarkTextThroughLlama(b *testing.B) {
	t, server := writeTexts(b, 600), rig.StartEmbeddings(b, "-np", "4", "-c", "2048")
	var sides []side
	for _, calls := range []string{"1", "2", "4"} {
		sides = append(sides, t.peer(b, "direct-"+calls, "direct", "http://"+server.Address+"/v1/embeddings", calls))
	}
	all := takeTurns(b, "rows/s", append(sides, t.worker(b, server.Ref))...)
	best := slices.MaxFunc(sides, func(a, b side) int { return cmp.Compare(median(all[a.name]), median(all[b.name])) })
	all.ratio(b, "worker", best.name)
}

// BenchmarkRateLimit runs once. Its server takes 50 requests a second, and answers each in 100 ms.
func BenchmarkRateLimit(b *testing.B) {
	const rows, perSecond = 2000, 50
	for name, rate := range map[string][]string{"Given": {"--rate", "3000rpm"}, "Found": nil} {
		b.Run(name, func(b *testing.B) {
			limit := &testkit.Limit{PerSecond: perSecond, Burst: perSecond}
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.Method != http.MethodPost {
					return
				}
				if wait := limit.Take(1); wait > 0 {
					w.Header().Set("Retry-After", fmt.Sprint(wait.Seconds()))
					w.WriteHeader(http.StatusTooManyRequests)
					return
				}
				time.Sleep(100 * time.Millisecond)
				_, _ = io.WriteString(w, `{"choices":[{"message":{"content":"ok"}}]}`)
			}))
			defer server.Close()
			input := testkit.WriteFile(b, "in.csv", "review\n"+strings.Repeat("fine\n", rows))
			began := time.Now()
			printed := rig.Succeed(b, append([]string{
				"score", input, "--model", "openai+" + server.URL + "/v1/chat/completions", "--prompt", "{review}",
			}, rate...)...)
			testkit.Equal(b, "answers", strings.Count(printed, "ok,"), rows)
			taken, refused := limit.Counts()
			// The limit also allows what its bucket held at the start.
			b.ReportMetric(100*rows/(perSecond*time.Since(began).Seconds()+limit.Burst), "%-of-limit")
			b.ReportMetric(100*float64(refused)/float64(taken+refused), "%-refused")
			b.ReportMetric(0, "ns/op")
		})
	}
}
