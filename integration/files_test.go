package integration

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/volley-inference/volley/integration/rig"
	"github.com/volley-inference/volley/internal/testkit"
)

// constantModel takes one feature, and always answers 7.
func constantModel(t *testing.T, feature string) string {
	return testkit.WriteFile(t, "m.txt", rig.ConstantModel(feature, 7))
}

// signModel answers -1 up to 0.5, 1 above that, and 1 for a missing value too.
func signModel(t *testing.T, feature string) string {
	return testkit.WriteFile(t, "m.txt", strings.Replace(rig.ConstantModel(feature, 0), "num_leaves=1\nnum_cat=0\nleaf_value=0",
		"num_leaves=2\nnum_cat=0\nsplit_feature=0\nthreshold=0.5\ndecision_type=8\nleft_child=-1\nright_child=-2\nleaf_value=-1 1", 1))
}

// column gives one key of each JSON line.
func column(t *testing.T, lines, key string) (values []any) {
	t.Helper()
	for line := range strings.Lines(lines) {
		var row map[string]any
		testkit.Must(t, json.Unmarshal([]byte(line), &row))
		values = append(values, row[key])
	}
	return values
}

func writeFolder(t *testing.T, files map[string]string) string {
	folder := t.TempDir()
	for name, content := range files {
		testkit.Must(t, os.MkdirAll(filepath.Dir(filepath.Join(folder, name)), 0o750))
		testkit.Must(t, os.WriteFile(filepath.Join(folder, name), []byte(content), 0o600))
	}
	return folder
}

func TestDatabaseExportsGiveTheTextAndTheNumbersThatTheDatabaseHad(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][]string{
		"postgres.csv":      nil,
		"duckdb.csv":        nil,
		"spark-header.csv":  nil,
		"mysql-batch.tsv":   {"--escapes", "all"},
		"postgres-text.tsv": {"--column-names", "id,flag,x,note,list,amount"},
		"mysql-outfile.tsv": {"--column-names", "id,flag,x,note,amount"},
		"mysql-outfile.csv": {"--column-names", "id,flag,x,note,amount"},
		"spark.csv":         {"--column-names", "id,flag,x,note,amount"},
	} {
		for feature, want := range map[string]string{"flag": "[1 -1 1 1 -1]", "x": "[1 1 1 -1 -1]", "amount": "[1 1 1 -1 1]"} {
			lines := rig.Succeed(t, append(flags, "score", "testdata/exports/"+name, "--model", signModel(t, feature), "--format", "jsonl")...)
			testkit.Equal(t, name+" "+feature, fmt.Sprint(column(t, lines, "prediction")[:5]), want)
			notes := column(t, lines, "note")
			testkit.Equal(t, name, []any{notes[1], notes[2], notes[4]}, []any{`say "hi", twice`, "", "two\nlines\tand C:\\dir\\"})
			if !slices.Contains([]any{nil, `\N`, "NULL"}, notes[3]) || len(notes) == 6 && notes[5] != `C:\dir\` {
				t.Errorf("%s has the notes %q", name, notes)
			}
		}
	}
	model := signModel(t, "x")
	rig.Run(t, rig.Worker("score", "testdata/exports/spark.csv", "--model", model)).Want(t, 1, "--column-names")
	rig.Run(t, rig.Worker("score", "testdata/exports/mysql-batch.tsv", "--model", model)).Want(t, 1, "--escapes all")
	rig.Run(t, rig.Worker("score", "testdata/exports/spark.csv", "--model", model, "--column-names", "id,x")).
		Want(t, 1, "has 2 names, and its first row 5 cells")
}

func TestQuotesAndLettersAreOnlyReadAsAnExportWouldMeanThem(t *testing.T) {
	t.Parallel()
	model := signModel(t, "x")
	late := "x,note\n" + strings.Repeat("1,a\n", 2000)
	for text, want := range map[string]string{
		late + `1,"5\" pipe"`:                   `5" pipe`,
		late + `1,"5\""`:                        `5"`,
		late + `1,"C:\dir\"`:                    `C:\dir\`,
		late + `1,"{""a"": ""b\"", c\n""}"`:     `{"a": "b\", c\n"}`,
		late + `1,"a \"", b"`:                   `a \", b`,
		"x\tnote\n\\N\t\"two\nlines\"":          "two\nlines",
		"x;note\n3,0;0,276\n2,0;1,095\n1,5;2,5": "2,5",
		"x,note\n\\N,C:\\Users\\new":            `C:\Users\new`,
	} {
		notes := column(t, rig.Succeed(t, "score", testkit.WriteFile(t, "in.csv", text), "--model", model, "--format", "jsonl"), "note")
		testkit.Equal(t, "note", notes[len(notes)-1], any(want))
	}
	rig.Run(t, rig.Worker("score", testkit.WriteFile(t, "in.csv", "id,x\n1,f\n2,m\n"), "--model", model)).Want(t, 3, "0 scored")
	rig.Run(t, rig.Worker("score", testkit.WriteFile(t, "in.csv", "x,note\n\\N,C:\\temp\\new"), "--model", model)).Want(t, 1, "--escapes none")
	for mark, cell := range map[string]string{"point": "12,34", "comma": "12.34"} {
		rig.Run(t, rig.Worker("score", testkit.WriteFile(t, "in.csv", "id;x\n1;"+cell+"\n"), "--model", model, "--decimal", mark)).
			Want(t, 3, "is not a number with the decimal mark")
	}
}

func TestALineOfOnlySeparatorsIsARowIfTheModelUsesEveryColumn(t *testing.T) {
	t.Parallel()
	model := signModel(t, "x")
	for _, c := range []struct{ text, scores, counts string }{
		{"x\n0\n\"\"\n0\n\"\"\n", "[-1 1 -1 1]", `"blank_rows":2,"skipped_lines":0`},
		{"x\n0\n\n\n0\n\n", "[-1 1 1 -1]", `"blank_rows":2,"skipped_lines":1`},
		{"id,x\n,\n1,0\n\n2,0\n,\n , \n", "[-1 -1]", `"blank_rows":0,"skipped_lines":3`},
		{"id,x\n" + strings.Repeat("1,0\n", 64) + ",\n", fmt.Sprint(slices.Repeat([]int{-1}, 64)), `"skipped_lines":1`},
	} {
		piped := rig.Worker("score", "-", "--model", model, "--format", "jsonl", "--json", "--max-batch-size", "1")
		piped.Stdin = strings.NewReader(c.text)
		outcome := rig.Run(t, piped).Want(t, 0, c.counts)
		testkit.Equal(t, c.text, fmt.Sprint(column(t, outcome.Stdout, "prediction")), c.scores)
	}
}

func TestAJSONArrayIsReadAsItsLinesWouldBe(t *testing.T) {
	t.Parallel()
	model := constantModel(t, "x")
	const items = "[\r\n  {\r\n \"x\": 1, \"s\": \"],\\\"\"\r\n},\n {\"x\": NaN, \"s\": \"{\"} , 5]\n"
	piped := rig.Worker("score", "-", "--model", model)
	piped.Stdin = strings.NewReader(items)
	for _, outcome := range []rig.Outcome{rig.Run(t, piped), rig.Run(t, rig.Worker("score", testkit.WriteFile(t, "in.json", items), "--model", model))} {
		outcome.Want(t, 3, "row 3: it is not one whole JSON object")
		testkit.WantText(t, outcome.Stdout, "\"],\"\"\",7.0,\n{,7.0,\n")
	}
	for text, cause := range map[string]string{
		`[{"x": 1}, {"x": 2}`:         "does not end",
		`[{"x": 1}] [{"x": 2}]`:       "more follows",
		`{"x": {"0": 1, "1": 2}}`:     "orient='records'",
		`[[1, 2], [3, 4]]`:            "orient='records'",
		"{\n \"x\": [1, 2]\n}\n":      "orient='records'",
		`{"columns":["x"],"data":[]}`: "orient='records'",
	} {
		rig.Run(t, rig.Worker("score", testkit.WriteFile(t, "in.json", text), "--model", model)).Want(t, 1, cause)
	}
}

func TestKeptColumnsAreUnifiedOrRefusedBeforeAnyRowIsScored(t *testing.T) {
	t.Parallel()
	model := constantModel(t, "x")
	files := map[string]string{
		"a.jsonl": `{"x": 1, "n": 1, "none": null, "s": {"p": 1}}`, "part-0.json": "",
		"b.jsonl": `{"x": 1, "n": 2.5, "none": "text", "s": {"q": [1]}, "new": true}`,
	}
	testkit.Equal(t, "rows", rig.Succeed(t, "score", writeFolder(t, files), "--model", model, "--format", "jsonl"),
		`{"n":1.0,"none":null,"s":{"p":1,"q":null},"new":null,"prediction":7.0,"_error":null}`+"\n"+
			`{"n":2.5,"none":"text","s":{"p":null,"q":[1]},"new":true,"prediction":7.0,"_error":null}`+"\n")

	for i := range 120 {
		files[fmt.Sprintf("c%03d.jsonl", i)] = files["a.jsonl"]
	}
	files["z.jsonl"] = `{"x": 1, "n": 9007199254740993}`
	outcome := rig.Run(t, rig.Worker("score", writeFolder(t, files), "--model", model))
	outcome.Want(t, 1, `column "n" is int64 in`, "z.jsonl", `"9007199254740993"`, "--keep")
	testkit.Equal(t, "output", outcome.Stdout, "")
}

func TestAJobWithNoScoreLeavesAnEarlierOutput(t *testing.T) {
	t.Parallel()
	model, out := constantModel(t, "x"), testkit.WriteFile(t, "out.csv", "yesterday")
	score := func(text string, flags ...string) rig.Outcome {
		return rig.Run(t, rig.Worker(append(flags, "score", testkit.WriteFile(t, "in.csv", text), "--model", model, "-o", out)...))
	}
	for _, allowed := range []string{"0", "1", "99.9%"} {
		score("x\nbad\nworse\n", "--max-failed", allowed).Want(t, 3, "was left as it was")
		testkit.Equal(t, "output", string(testkit.ReadFile(t, out)), "yesterday")
	}
	testkit.WantText(t, string(testkit.ReadFile(t, filepath.Join(filepath.Dir(out), "out.failed.csv"))), "is not a number")
	score("x\nbad\nworse\n", "--max-failed", "100%").Want(t, 0)
	testkit.WantText(t, string(testkit.ReadFile(t, out)), "is not a number")
	score("x\nbad\n1\n2\n3\n", "--max-failed", "25%").Want(t, 0)
	score("x\nbad\n1\n2\n3\n", "--max-failed", "24.9%").Want(t, 3, "--max-failed is 24.9%")
	score("x\n1\n", "--max-failed", "101%").Want(t, 2, "percentage")
}

func TestSettingsThatWouldBeIgnoredAreNamed(t *testing.T) {
	t.Parallel()
	rig.Run(t, rig.Worker("score", penguins, "--model", "other.json", "--model", penguinModel)).Want(t, 2, "--model is given 2 times")
	config := testkit.WriteFile(t, "c.yaml", "sink: stdout\nkeep: id\ndead_letter: d\n")
	rig.Run(t, rig.Worker("score", penguins, "--model", penguinModel, "--config", config)).Want(t, 0, "does not use", `"sink, dead_letter"`)
}

func TestMissingValuesAndUnknownCategoriesAreCounted(t *testing.T) {
	t.Parallel()
	const model = "testdata/lightgbm-old/2.1.0.txt"
	score := func(rows string, flags ...string) rig.Outcome {
		return rig.Run(t, rig.Worker(append(flags, "score", testkit.WriteFile(t, "in.csv", "a,z,k\n"+rows), "--model", model, "--json")...))
	}
	given := score("-999,1,new\n1,?,other\n", "--missing", "-999,?")
	given.Want(t, 0, `"nulls":{"a":1,"k":2,"z":1}`, `"unknown_categories":{"k":2}`)
	testkit.Equal(t, "scores", given.Stdout, score(",1,\n1,,\n").Want(t, 0).Stdout)
	score("1,1,new\n", "--unknown", "reject").Want(t, 3, `"unknown_categories":{"k":1}`, "--unknown missing")

	score(",1,\n", "--nulls", "k=reject").Want(t, 3, "give --fill k=VALUE")
	testkit.Equal(t, "one fill", score(",1,\n", "--fill", "k=q").Stdout, score(",1,q\n").Want(t, 0).Stdout)
}

func TestLightGBMFilesFromBeforeTheEndMarkers(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"2.0.10", "2.1.0"} {
		rows := readCSV(t, rig.Succeed(t, "score", "testdata/lightgbm-old/rows.csv", "--model", "testdata/lightgbm-old/"+version+".txt"))
		testkit.Equal(t, "rows", len(rows), 41)
		for i, row := range rows[1:] {
			want, _ := strconv.ParseFloat(row[0], 64)
			got, _ := strconv.ParseFloat(row[1], 64)
			wantClose(t, i, []float64{got}, []float64{want})
		}
	}
}

func TestJSONBehindOtherTextSaysWhyItWasReadAsCSV(t *testing.T) {
	t.Parallel()
	fenced := testkit.WriteFile(t, "rows.json", "```json\n[{\"id\": 1}]\n```\n")
	rig.Run(t, rig.Worker("score", fenced, "--model", penguinModel)).Want(t, 1, "remove what stands before its JSON")
}
