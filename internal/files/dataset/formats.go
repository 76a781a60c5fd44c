package dataset

import (
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/volley-inference/volley/internal/files"
	"github.com/volley-inference/volley/internal/report/errtext"
)

// tableFormat is known by a folder of its own inside the table's.
type tableFormat struct {
	name string
	// marker is that folder, and mark matches a file in it.
	marker string
	mark   *regexp.Regexp
	// module and reading are Python that gives the table's rows, with %s for its folder.
	module, reading string
}

var (
	anyFile = regexp.MustCompile(``)

	deltaLake = &tableFormat{
		"Delta", "_delta_log", anyFile,
		"deltalake as d", "d.QueryBuilder().register('t', d.DeltaTable(%s)).execute('select * from t')",
	}
	// sparkStream is what Spark's streaming sink writes.
	sparkStream = &tableFormat{name: "Spark stream", marker: "_spark_metadata", mark: anyFile}

	tableFormats = []*tableFormat{
		deltaLake,
		sparkStream,
		{
			"Iceberg", "metadata", regexp.MustCompile(`\.metadata\.json|-m\d+\.avro$|^snap-.*\.avro$`),
			"pyiceberg.catalog as c", "c.load_catalog().load_table('NAMESPACE.TABLE').scan().to_arrow_batch_reader()",
		},
		{"Hudi", ".hoodie", anyFile, "hudi", "pyarrow.Table.from_batches(hudi.HudiTable(%s).read())"},
		{
			"Paimon", "snapshot", regexp.MustCompile(`^snapshot-\d+$`), "pypaimon as p",
			"(b := p.CatalogFactory.create({'warehouse': 'WAREHOUSE'})" +
				".get_table('DATABASE.TABLE').new_read_builder())" +
				".new_read().to_arrow(b.new_scan().plan().splits())",
		},
		{"Lance", "_versions", regexp.MustCompile(`\.manifest$`), "lance", "lance.dataset(%s).scanner().to_reader()"},
	}

	// duckLake has its log in a database, and is known by the names of its files.
	duckLake = &tableFormat{
		name: "DuckLake", mark: regexp.MustCompile(`^ducklake-[0-9a-f-]{36}`), module: "duckdb",
		reading: "duckdb.execute('attach \\'ducklake:CATALOG\\' as lake').sql('from lake.TABLE')",
	}
)

// plainPath needs no quoting in Python or a shell.
var plainPath = regexp.MustCompile(`^[\w./:=@+ -]+$`)

// recipe is one line that scores the table through its own library.
func (f *tableFormat) recipe(folder string) string {
	if !plainPath.MatchString(folder) {
		folder = "FOLDER"
	}
	reading := strings.ReplaceAll(f.reading, "%s", "'"+folder+"'")
	return fmt.Sprintf("pipe its rows in:\n"+
		`python -c "import sys, pyarrow, %s; r = pyarrow.RecordBatchReader.from_stream(%s); `+
		`w = pyarrow.ipc.new_stream(sys.stdout.buffer, r.schema); any(map(w.write, r)); w.close()"`+
		` | worker score - ...`,
		f.module, reading)
}

// foundTable is one that holds some of the files, or lies around them.
type foundTable struct {
	kind   *tableFormat
	folder string
}

func (t foundTable) holds(source files.Source) bool {
	parent := resolve(files.Parent(source.Name))
	for parent != "" && parent != t.folder {
		parent = files.Parent(parent)
	}
	return parent == t.folder
}

func (t foundTable) refusal() error {
	if t.kind == deltaLake {
		return fmt.Errorf("it has files of the Delta table %s, among them any that were deleted; "+
			"name that folder itself, or %s", errtext.Printable(t.folder), t.kind.recipe(t.folder))
	}
	return fmt.Errorf("it has files of the %s table %s, whose log is not read, so deleted rows would be scored; %s",
		t.kind.name, errtext.Printable(t.folder), t.kind.recipe(t.folder))
}

// Folders are searched for markers so many at once, and a marker for so many files.
const foldersAtOnce, filesOfMarker = 16, 32

// findTables looks in the folder, in all above it, and on the way to each of the files.
// The innermost comes first, but for those below the folder.
func findTables(list files.Lister, folder string, sources []files.Source) ([]foundTable, error) {
	var folders []string
	seen := map[string]bool{}
	addWithParents := func(folder string) {
		for ; folder != "" && !seen[folder]; folder = files.Parent(folder) {
			seen[folder] = true
			folders = append(folders, folder)
		}
	}
	addWithParents(resolve(folder))
	parents := map[string]bool{}
	for _, source := range sources {
		if duckLake.mark.MatchString(baseOf(source)) {
			return []foundTable{{duckLake, resolve(files.Parent(source.Name))}}, nil
		}
		parents[files.Parent(source.Name)] = true
	}
	for _, parent := range slices.Sorted(maps.Keys(parents)) {
		addWithParents(resolve(parent))
	}

	tables := make([]foundTable, len(folders))
	var searching errgroup.Group
	searching.SetLimit(foldersAtOnce)
	for i, folder := range folders {
		// Each look costs requests in S3, where a partition's folder is not worth them.
		if i == 0 || !files.IsS3(folder) || !strings.Contains(path.Base(folder), "=") {
			searching.Go(func() error {
				tables[i] = foundTable{formatOf(list, folder), folder}
				return nil
			})
		}
	}
	err := searching.Wait()
	return slices.DeleteFunc(tables, func(t foundTable) bool { return t.kind == nil }), err
}

func formatOf(list files.Lister, folder string) *tableFormat {
	for _, f := range tableFormats {
		// A user may have no right to look in the folders above the data.
		marks, _ := list(files.Join(folder, f.marker), filesOfMarker)
		if slices.ContainsFunc(marks, func(s files.Source) bool { return f.mark.MatchString(baseOf(s)) }) {
			return f
		}
	}
	return nil
}

func baseOf(source files.Source) string { return path.Base(filepath.ToSlash(source.Name)) }
