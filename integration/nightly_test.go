package integration

import (
	"encoding/csv"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/volley-inference/volley/integration/rig"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/testkit/natstest"
)

// spoilt is the penguins, with each cell of one column changed.
func spoilt(t *testing.T, column string, change func(cell string) string) string {
	rows, err := csv.NewReader(strings.NewReader(string(testkit.ReadFile(t, penguins)))).ReadAll()
	testkit.Must(t, err)
	at := slices.Index(rows[0], column)
	for _, row := range rows[1:] {
		if row[at] != "" && row[at] != "NA" {
			row[at] = change(row[at])
		}
	}
	var text strings.Builder
	testkit.Must(t, csv.NewWriter(&text).WriteAll(rows))
	return testkit.WriteFile(t, "night.csv", text.String())
}

var accidents = map[string]func(string) string{
	"body_mass_g":    func(cell string) string { return cell + "e2" },
	"bill_length_mm": func(string) string { return "" },
	"island":         func(cell string) string { return "<b>" + cell + "</b>" },
}

func TestAnAccidentFailsTheGateAndIsNamedFirst(t *testing.T) {
	t.Parallel()
	for column, change := range accidents {
		folder := t.TempDir()
		output, report := filepath.Join(folder, "scores.csv"), filepath.Join(folder, "report.html")
		job := func(input string, flags ...string) rig.Outcome {
			all := []string{"score", input, "--model", penguinModel, "--baseline", penguins, "-o", output, "--report", report, "--json", "--unknown", "missing"}
			return rig.Run(t, rig.Worker(append(all, flags...)...))
		}
		testkit.Equal(t, "PSI", gjson.Get(job(penguins).Want(t, 0).Stdout, "drift."+column).Raw, "0")
		testkit.WantText(t, string(testkit.ReadFile(t, report)), "<h1>The job has passed")
		yesterday := testkit.ReadFile(t, output)

		night := spoilt(t, column, change)
		job(night).Want(t, 3, fmt.Sprintf("drift in %q (PSI ", column), "scores.failed.csv", "a higher --max-drift")
		testkit.Equal(t, "the output", testkit.ReadFile(t, output), yesterday)
		page := string(testkit.ReadFile(t, report))
		testkit.WantText(t, page, "<h1>The job has failed a gate")
		testkit.Equal(t, "the first card", regexp.MustCompile(`<h3><bdi>(\w+)`).FindStringSubmatch(page)[1], column)
		testkit.Equal(t, "the data's markup", strings.Contains(page, "<b>Dream"), false)

		summary := job(night, "--max-drift", "99").Want(t, 0).Stdout
		testkit.Equal(t, "rows that were not scored again", gjson.Get(summary, "resumed").Int(), 344)
		testkit.Equal(t, "it is still told", gjson.Get(summary, "drift."+column).Num > 1, true)
	}
}

func TestABaselineGoesThroughThePlanInAnyFormat(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	for _, ending := range []string{"csv", "parquet", "jsonl", "arrow"} {
		// As training data, it has no ids. It has the mass in other units, and a number for its nulls.
		baseline := filepath.Join(folder, "training."+ending)
		rig.Succeed(t, "score", penguins, "--model", "none", "-o", baseline, "--select",
			"island, nullif(sex, 'NA') AS sex, CAST(bill_length_mm AS DOUBLE) AS bill_length_mm, coalesce(bill_depth_mm + 0, -9) AS bill_depth_mm, "+
				"CAST(flipper_length_mm AS BIGINT) AS flipper_length_mm, body_mass_g / 1000 AS kilos")
		input := filepath.Join(folder, "night.csv")
		rig.Succeed(t, "score", penguins, "--model", "none", "-o", input, "--select",
			"id, island, sex, bill_length_mm, bill_depth_mm, flipper_length_mm, body_mass_g / 1000 AS kilos")
		summary := rig.Succeed(t, "score", input, "--model", penguinModel, "--baseline", baseline, "--missing", "-9",
			"--derive", "body_mass_g=kilos * 1000", "--select", "id, prediction", "--json", "-o", filepath.Join(folder, "out.csv"))
		testkit.Equal(t, ending, gjson.Get(summary, "drift").Raw,
			`{"bill_depth_mm":0,"bill_length_mm":0,"body_mass_g":0,"flipper_length_mm":0,"island":0,"prediction":0,"sex":0}`)
	}
}

func TestSpacesThatTheModelDoesNotSeeAreNoDrift(t *testing.T) {
	t.Parallel()
	spaced := spoilt(t, "island", func(cell string) string { return " " + cell })
	summary := rig.Succeed(t, "score", spaced, "--model", penguinModel, "--baseline", penguins, "--json", "-o", spaced+".csv")
	testkit.Equal(t, "PSI", gjson.Get(summary, "drift.island").Raw, "0")
}

func TestTooFewRowsFailMinRowsAndGiveNoVerdictOnDrift(t *testing.T) {
	t.Parallel()
	night, output := spoilt(t, "body_mass_g", accidents["body_mass_g"]), testkit.WriteFile(t, "scores.csv", "yesterday")
	job := []string{"score", night, "--model", penguinModel, "--baseline", penguins, "--limit", "50", "-o", output, "--min-rows"}
	rig.Run(t, rig.Worker(append(job, "51")...)).Want(t, 3, "50 rows were scored, and --min-rows is 51")
	testkit.Equal(t, "the output", string(testkit.ReadFile(t, output)), "yesterday")
	rig.Run(t, rig.Worker(append(job, "50")...)).Want(t, 0, "too few rows for a verdict")
}

func TestANightThatBreaksHasAReportToo(t *testing.T) {
	t.Parallel()
	report, model := testkit.WriteFile(t, "report.html", "yesterday's"), rig.StartFaultyModel(t)
	address := "postgres://ann:hunter2@" + rig.FreeAddress(t) + "/shop"
	outcome := rig.Run(t, rig.Worker("score", address, "--query", "SELECT 1", "--model", penguinModel, "--report", report))
	page := string(testkit.ReadFile(t, report))
	testkit.WantText(t, page, "<h1>The job has failed<", "the query of shop", "connection refused")
	testkit.Equal(t, "the password shows", strings.Contains(page+outcome.Want(t, 1).Stderr, "hunter2"), false)

	outcome = rig.Run(t, rig.Worker("score", "postgres://127.0.0.1:1/shop?password=a@hunter2", "--model", penguinModel, "--report", report))
	testkit.Equal(t, "the password shows", strings.Contains(string(testkit.ReadFile(t, report))+outcome.Stderr, "hunter2"), false)

	model.Set(rig.Away)
	killed := rig.Start(t, rig.Worker("score", penguins, "--model", model.Ref, "--report", report))
	killed.Await(t, "waiting for the model")
	killed.Kill()
	testkit.WantText(t, string(testkit.ReadFile(t, report)), "has not ended")
}

func TestFlagsOfANightlyJobThatCannotWorkAreRefused(t *testing.T) {
	t.Parallel()
	ids := testkit.WriteFile(t, "ids.csv", "id,year\n1,2007\n")
	halfBad := spoilt(t, "sex", func(cell string) string { return strings.TrimPrefix(cell, "f") })
	for flags, want := range map[string]string{
		penguins + " --baseline " + halfBad:                         "165 of its 344 rows fail",
		penguins + " --baseline " + penguins + " --where year>2020": "skips all its rows",
		penguins + " --max-drift 0.1":                               "no use without --baseline",
		penguins + " --baseline " + penguins + " --max-drift 0":     "above 0",
		penguins + " --baseline " + ids:                             "--baseline: ",
		penguins + " --baseline gone.csv":                           "--baseline: gone.csv",
		penguins + " --baseline-query SELECT":                       "needs a database",
		penguins + " --query SELECT":                                "needs a database",
		penguins + " --report " + ids:                               "end its name in .html",
		"postgres://127.0.0.1/shop":                                 "--query 'SELECT",
		"- --baseline -":                                            "both be standard input",
		"postgres:///a --query SELECT --baseline postgresql:///a":   "--baseline-query",
	} {
		outcome := rig.Run(t, rig.Worker(append([]string{"score", "--model", penguinModel}, strings.Fields(flags)...)...))
		testkit.WantText(t, outcome.Stderr, want)
		testkit.Equal(t, flags+" fails with no output", outcome.Code != 0 && outcome.Stdout == "", true)
	}
}

func TestAStreamTellsOfDriftAndOfAFeatureThatIsAllNull(t *testing.T) {
	t.Parallel()
	for column, c := range map[string]struct{ flags, problem, metric string }{
		"island":         {"--baseline=" + penguins, `--max-drift in "island" (PSI `, `volley_feature_problems{kind="drift",pipeline="penguins"} 1`},
		"bill_length_mm": {"--keep=id", `a null for "bill_length_mm"`, `volley_feature_problems{kind="null",pipeline="penguins"} 1`},
	} {
		js, listen := natstest.Start(t), rig.FreeAddress(t)
		rig.StartRun(t, "--model", penguinModel, "--nats", js.URL, "--listen", listen, c.flags)
		after := func(file, format string) rig.Outcome {
			rig.Succeed(t, "send", file, "--subject", "volley.penguins.in", "--nats", js.URL, "--format", format, "--rows", "7")
			js.AwaitAcks("penguins")
			return rig.Run(t, rig.Worker("status", "--check", "--nats", js.URL))
		}
		after(penguins, "json").Want(t, 0)
		after(spoilt(t, column, accidents[column]), "arrow").Want(t, 1, c.problem)
		_, metrics := rig.Get("http://" + listen + "/metrics")
		testkit.WantText(t, metrics, c.metric)
	}
}
