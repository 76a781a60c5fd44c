package angel

import (
	"io/fs"
	"maps"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/volley-inference/volley/internal/backend/angel/angeltest"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/model"
)

func TestScoresEqualTheTextbookFormulas(t *testing.T) {
	for _, folder := range []string{"testdata/lr", "testdata/fm", "testdata/long"} {
		m, err := Load(os.DirFS(folder + "/1"))
		testkit.Must(t, err)
		angeltest.WantScores(t, m, folder)
	}
}

func readFM(t testing.TB) fstest.MapFS {
	files := fstest.MapFS{}
	testkit.Must(t, fs.WalkDir(os.DirFS("testdata/fm/1"), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[name] = &fstest.MapFile{Data: testkit.ReadFile(t, "testdata/fm/1/"+name)}
		}
		return err
	}))
	return files
}

func TestADamagedModelIsRefusedWithTheFile(t *testing.T) {
	for _, c := range []struct{ file, old, new, want string }{
		{GraphFile, "BiInnerSumCross", "Attention", `"Attention", is not supported`},
		{GraphFile, "logloss", "softmaxloss", "softmaxloss"},
		{GraphFile, `"inputlayer": "e"`, `"inputlayer": "sum"`, "its own input"},
		{"wide_bias/0", "\n", "", "wide_bias/0: it is cut short"},
		{"wide_weight/0", "1,", "1;", "wide_weight/0: line 2 is damaged"},
		{"e_embedding/meta", "TextColumn", "BinaryColumn", "save the model in a text format"},
		{"e_embedding/meta", "{", "", "e_embedding/meta is damaged"},
	} {
		files := readFM(t)
		files[c.file].Data = []byte(strings.Replace(string(files[c.file].Data), c.old, c.new, 1))
		_, err := Load(files)
		testkit.WantError(t, err, c.want)
	}
}

func FuzzLoad(f *testing.F) {
	good := readFM(f)
	f.Add(good[GraphFile].Data, good["e_embedding/meta"].Data, good["wide_weight/meta"].Data, good["wide_weight/0"].Data)
	f.Fuzz(func(t *testing.T, graph, embeddingMeta, weightMeta, weights []byte) {
		files := maps.Clone(good)
		for name, data := range map[string][]byte{GraphFile: graph, "e_embedding/meta": embeddingMeta, "wide_weight/meta": weightMeta, "wide_weight/0": weights} {
			files[name] = &fstest.MapFile{Data: data}
		}
		m, err := Load(files)
		if err != nil {
			return
		}
		input := model.NewTensor("features", []float32{1, 2}, 1, 6)
		input.Keys, input.Offsets = []int64{0, 3}, []int{0, 2}
		_, err = m.Infer(t.Context(), []model.Tensor{input})
		testkit.Must(t, err)
	})
}
