package integration

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/volley-inference/volley/integration/rig"
	"github.com/volley-inference/volley/internal/testkit"
)

// testdata/spark/with_spark.py has written these files.
const spark = "testdata/spark/"

func TestSparksParquetKeepsItsValuesThroughOurs(t *testing.T) {
	t.Parallel()
	model, bySpark := constantModel(t, "x"), string(testkit.ReadFile(t, spark+"rows.jsonl"))
	for _, name := range []string{"default", "v2", "legacy"} {
		out := filepath.Join(t.TempDir(), "out.parquet")
		rig.Succeed(t, "score", spark+name+".parquet", "--model", model, "-o", out, "--rename", "prediction=first")
		testkit.WantText(t, string(testkit.ReadFile(t, out)), "org.apache.spark.sql.parquet.row.metadata", "VectorUDT", "interval year to month")
		lines := rig.Succeed(t, "score", out, "--model", constantModel(t, "first"), "--format", "jsonl")
		for _, key := range strings.Fields("id text short_decimal long_decimal wide_decimal day list lists pairs nested") {
			testkit.Equal(t, name+" "+key, column(t, lines, key), column(t, bySpark, key))
		}
		// Spark's JSON has only milliseconds.
		testkit.Equal(t, name, column(t, lines, "moment")[:4],
			[]any{"0001-01-01T00:00:00Z", "9999-12-31T23:59:59.999999Z", "1969-12-31T23:59:59.5Z", nil})
	}
}

func TestATableHasTheRowsThatSparkReadsFromIt(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"delta-parts", "delta-sidecars", "stream"} {
		lines := rig.Succeed(t, "score", spark+name+"/", "--model", constantModel(t, "x"), "--format", "jsonl")
		var got, want []float64
		for i, id := range column(t, lines, "id") {
			got = append(got, id.(float64))
			if part := column(t, lines, "part")[i]; name != "stream" && (part == "a b:c%") != (id.(float64) < 3) {
				t.Errorf("%s has id %v in partition %q", name, id, part)
			}
		}
		testkit.Must(t, json.Unmarshal(testkit.ReadFile(t, spark+name+".ids"), &want))
		testkit.Equal(t, name, slices.Sorted(slices.Values(got)), want)
	}
}

func TestWhatWouldScoreDeletedRowsIsRefusedByName(t *testing.T) {
	t.Parallel()
	model := constantModel(t, "x")
	for input, cause := range map[string]string{
		spark + "delta-vectors":                               "uses deletion vectors",
		spark + "delta-mapping":                               "uses column mapping",
		spark + "delta-parts/part=__HIVE_DEFAULT_PARTITION__": "files of the Delta table",
		spark + "delta-parts/*/*.parquet":                     "files of the Delta table",
		spark:                                                 "files of the Delta table",
		writeFolder(t, map[string]string{".hoodie/hoodie.properties": "", "a/b.csv": "x\n1"}) + "/a": "Hudi table",
		writeFolder(t, map[string]string{"t/snapshot/snapshot-1": "", "t/b.csv": "x\n1"}):            "Paimon table",
		writeFolder(t, map[string]string{"_versions/1.manifest": ""}):                                "Lance table",
	} {
		rig.Run(t, rig.Worker("score", input, "--model", model)).Want(t, 1, cause, "| worker score -")
	}
	expanded, _ := filepath.Glob(spark + "delta-parts/part=*/*.parquet")
	rig.Run(t, rig.Worker(append([]string{"score", "--model", model}, expanded...)...)).Want(t, 1, "files of the Delta table")
	ordinary := writeFolder(t, map[string]string{"metadata/a.csv": "x\n1", "snapshot/b.csv": "x\n1"})
	rig.Run(t, rig.Worker("score", ordinary, "--model", model)).Want(t, 0, "2 scored")

	for lost, cause := range map[string]string{"_delta_log/*2.checkpoint.0000000001*": "lacks version 0", "part=_*": "which is missing"} {
		damaged := t.TempDir()
		testkit.Must(t, os.CopyFS(damaged, os.DirFS(spark+"delta-parts")))
		paths, _ := filepath.Glob(fmt.Sprint(damaged, "/", lost))
		testkit.Must(t, os.RemoveAll(paths[0]))
		rig.Run(t, rig.Worker("score", damaged, "--model", model)).Want(t, 1, cause)
	}
}
