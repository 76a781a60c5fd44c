package integration

import (
	"regexp"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/volley-inference/volley/integration/rig"
	"github.com/volley-inference/volley/internal/testkit"
)

func TestFilesAsPeopleSaveThemGiveTheCleanResult(t *testing.T) {
	t.Parallel()
	clean := string(testkit.ReadFile(t, penguins))
	replace := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(replace(",", "\t", "\n", "\r\n"))
	testkit.Must(t, err)
	for name, text := range map[string]string{
		"a byte-order mark and CRLF":    "\ufeff" + replace("\n", "\r\n"),
		"semicolons and decimal commas": replace(",", ";", ".", ","),
		"tabs in UTF-16":                utf16,
		"a title and blank rows":        "Palmer penguins,,,,,,,,\n\n" + replace("\n7,", "\n\n,,,,,,,,\n7,") + "\n\n",
		"header case and spaces":        replace("bill_length_mm", " Bill Length MM", "island", "ISLAND "),
		"quoted line breaks":            replace("Adelie", "\"Ade\nlie\""),
		"all in quotes":                 regexp.MustCompile(`[^,\n]+`).ReplaceAllString(clean, `"$0"`),
		"words for missing":             replace(",,,,,,", `,NA,NaN,null,\N,NA,`),
	} {
		t.Run(name, func(t *testing.T) {
			wantPenguinScores(t, rig.Succeed(t, "score", testkit.WriteFile(t, "in.csv", text), "--model", penguinModel))
		})
	}
}

func TestOtherEncodingsNeedTheirFlag(t *testing.T) {
	t.Parallel()
	input := editPenguins(t, "1,Adelie", "007,Ad\xe9lie")
	rig.Run(t, rig.Worker("score", input, "--model", penguinModel)).Want(t, 1, "line 2 is not UTF-8", "--encoding")
	testkit.WantText(t, rig.Succeed(t, "score", input, "--model", penguinModel, "--encoding", "windows-1252"), "\n007,Adélie,")
}

func TestJSONLinesWidenTheirTypesAndKeepBareNaNInPlace(t *testing.T) {
	t.Parallel()
	lines := strings.Repeat(`{"a": 1, "x": 1}`+"\n", 20_000) + `{"a": NaN, "x": 2}` + "\n" + `{"x": "3", "a": 0.5}`
	text := rig.Succeed(t, "score", testkit.WriteFile(t, "in.jsonl", lines), "--model", rig.StartFaultyModel(t).Ref)
	testkit.Equal(t, "the last rows", readCSV(t, text)[20_000:], [][]string{{"1.0", "2", ""}, {"NaN", "4", ""}, {"0.5", "6", ""}})
}

func TestARowOfTotalsFails(t *testing.T) {
	t.Parallel()
	input := testkit.WriteFile(t, "in.csv", "id,x\n1,1\n2,2\nTotal,3\n\n")
	rig.Run(t, rig.Worker("score", input, "--model", rig.StartFaultyModel(t).Ref)).Want(t, 3, "2 scored, 1 failed", `labelled "Total"`)
	input = testkit.WriteFile(t, "in.csv", "rating,x\naverage,1\ngood,2\naverage,3\n")
	rig.Run(t, rig.Worker("score", input, "--model", rig.StartFaultyModel(t).Ref)).Want(t, 0, "3 scored")
}
