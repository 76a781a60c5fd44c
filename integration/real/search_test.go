//go:build real

package real

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/volley-inference/volley/integration/rig"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/testkit/natstest"
)

func TestPromptsPairsAndChunksEqualPythons(t *testing.T) {
	t.Parallel()
	for name, model := range map[string]string{"prompts": "e5", "chunks": "e5", "pairs": "reranker"} {
		t.Run(name, func(t *testing.T) { script(t, "search.py", name, rig.Tool(t, model), t.TempDir()) })
	}
}

func TestADocumentsChunksAreReplacedTogether(t *testing.T) {
	t.Parallel()
	database, js := rig.StartPgvector(t), natstest.Start(t)
	flags := []string{
		"--model", rig.Tool(t, "minilm"), "--features", "body", "--chunk", "12",
		"--sink", database.URL + "&table=docs&key=id&each=chunks&vector=embedding", "--max-failed", "9",
	}
	document := func(id int, word string, chunks int) []byte {
		return fmt.Appendf(nil, `{"id":%d,"body":%q}`+"\n", id, strings.Repeat(word+" ", 10*chunks))
	}
	stored := func() []string {
		return database.Query(t, `SELECT concat_ws(' ', id, count(*), max(chunk), min(vector_dims(embedding)),
			string_agg(DISTINCT split_part(text, ' ', 1), '+')) FROM docs GROUP BY id ORDER BY id`)
	}
	job := func(documents ...[]byte) {
		file := testkit.WriteFile(t, "in.jsonl", string(slices.Concat(documents...)))
		rig.Run(t, withRuntime(t, append([]string{"score", file, "-o", file + ".parquet"}, flags...)...)).Want(t, 0)
	}
	job(document(1, "old", 8), document(2, "other", 3))
	testkit.Equal(t, "at first", stored(), []string{"1 8 7 384 old", "2 3 2 384 other"})
	job(document(1, "longer", 9), document(1, "new", 1), []byte(`{"id":2,"body":null}`+"\n"+`{"id":3,"body":null}`))
	testkit.Equal(t, "after it has shrunk", stored(), []string{"1 1 0 384 new", "2 3 2 384 other", "3 1 0"})

	// Two workers store versions of a few documents in any order.
	random, want := testkit.Random(), make([]string, 3)
	for i := range 300 {
		id, chunks, word := 1+i%3, 1+random.IntN(6), []string{"red", "green", "blue", "grey"}[random.IntN(4)]
		js.Send("volley.minilm.in", document(id, word, chunks))
		want[id-1] = fmt.Sprint(id, chunks, chunks-1, 384, " "+word)
	}
	var workers []*rig.Process
	for range 2 {
		workers = append(workers, rig.Start(t, withRuntime(t, append([]string{"run", "--nats", js.URL, "--until-idle"}, flags...)...)))
	}
	for _, w := range workers {
		testkit.Equal(t, w.Log.String(), w.Exit(), 0)
	}
	testkit.Equal(t, "after a stream", stored(), want)

	page := rig.NewPage(t, rig.Tool(t, "python/bin"))
	for _, model := range []string{"e5", "reranker"} {
		testkit.Must(t, os.Symlink(rig.Tool(t, model), filepath.Join(page.Folder, model)))
	}
	page.Env = append(page.Env, "PGHOST=127.0.0.1", "PGPORT="+rig.Port(database.Address), "PGUSER=volley", "PGDATABASE=postgres")
	rig.WantOutputOf(t, "docs/search.md", page.Run("docs/search.md"))
	testkit.Equal(t, "the manual's table", database.Query(t, "SELECT count(DISTINCT id)::text FROM passages"), []string{"6"})
}
