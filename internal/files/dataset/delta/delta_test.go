package delta

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/volley-inference/volley/internal/files"
	"github.com/volley-inference/volley/internal/testkit"
)

func filesAfter(t *testing.T, commits ...string) (names []string, err error) {
	tree := fstest.MapFS{"a.parquet": {Data: []byte("a")}, "b.parquet": {Data: []byte("b")}}
	for version, actions := range commits {
		tree[fmt.Sprintf("_delta_log/%020d.json", version)] = &fstest.MapFile{Data: []byte(actions + "\n")}
	}
	folder := t.TempDir()
	testkit.Must(t, os.CopyFS(folder, tree))
	list, err := files.NewLister(t.Context(), folder)
	testkit.Must(t, err)
	sources, err := Files(list, folder)
	for _, source := range sources {
		names = append(names, filepath.Base(source.Name))
	}
	return names, err
}

const created = `{"protocol": {"minReaderVersion": 1, "minWriterVersion": 2}}
{"metaData": {"id": "t", "schemaString": "{\"type\":\"struct\",\"fields\":[]}", "partitionColumns": []}}
{"add": {"path": "a.parquet", "size": 1}}`

func TestARemovedFileIsNotRead(t *testing.T) {
	names, err := filesAfter(t, created, `{"remove": {"path": "a.parquet"}}`+"\n"+`{"add": {"path": "b.parquet", "size": 1}}`)
	testkit.Must(t, err)
	testkit.Equal(t, "files", names, []string{"b.parquet"})
}

func TestAFeatureThatIsNotReadIsRefused(t *testing.T) {
	_, err := filesAfter(t, created, `{"protocol": {"minReaderVersion": 3, "readerFeatures": ["somethingNew"]}}`)
	testkit.WantError(t, err, "somethingNew")
}
