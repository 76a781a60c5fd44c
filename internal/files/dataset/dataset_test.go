package dataset

import (
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/volley-inference/volley/internal/testkit"
)

func folderOf(t *testing.T, names ...string) string {
	tree := fstest.MapFS{}
	for _, name := range names {
		tree[name] = &fstest.MapFile{Data: []byte("x\n1\n")}
	}
	folder := t.TempDir()
	testkit.Must(t, os.CopyFS(folder, tree))
	return folder
}

func TestAFolderGivesItsTablesInOrder(t *testing.T) {
	folder := folderOf(t, "day=2/b.csv", "day=1/a.csv", "_SUCCESS", ".a.csv.crc", "notes.md", "_temporary/c.csv")
	sources, err := Find(t.Context(), []string{folder})
	testkit.Must(t, err)
	var got []string
	for _, source := range sources {
		got = append(got, filepath.Base(source.Name)+" on day "+source.Partitions[0].Value)
	}
	testkit.Equal(t, "files", got, []string{"a.csv on day 1", "b.csv on day 2"})
}

func TestTheFilesOfATableAreNotReadPastItsLog(t *testing.T) {
	for want, log := range map[string]string{"Delta": "_delta_log/00000000000000000000.json", "Hudi": ".hoodie/hoodie.properties"} {
		_, err := Find(t.Context(), []string{filepath.Join(folderOf(t, "part=1/a.parquet", log), "part=1")})
		testkit.WantError(t, err, want)
	}
}
