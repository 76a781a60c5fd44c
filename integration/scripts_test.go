package integration

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/volley-inference/volley/integration/rig"
	"github.com/volley-inference/volley/internal/testkit"
)

// A script is paragraphs, of which each is a job with no model. A line that starts with -- is a flag, and one
// with < goes into the input, which is JSON Lines or else CSV. One with > is the next line of the output, and
// one with ! is part of what the worker says. There, … stands for any part of a line.
func TestTheScriptsOfExpressions(t *testing.T) {
	t.Parallel()
	scripts, err := filepath.Glob("testdata/expressions/*.txt")
	testkit.Must(t, err)
	testkit.Equal(t, "there are scripts", len(scripts) > 0, true)
	for _, script := range scripts {
		for paragraph := range strings.SplitSeq(string(testkit.ReadFile(t, script)), "\n\n") {
			title, _, _ := strings.Cut(strings.TrimPrefix(paragraph, "# "), "\n")
			t.Run(title, func(t *testing.T) { runScript(t, paragraph) })
		}
	}
}

func runScript(t *testing.T, paragraph string) {
	args := []string{"score", "--model", "none", "--format", "jsonl", "--max-failed", "100%"}
	parts := map[string][]string{}
	for line := range strings.SplitSeq(paragraph, "\n") {
		mark, rest, _ := strings.Cut(line, " ")
		if strings.HasPrefix(mark, "--") {
			args = append(args, mark, rest)
		}
		parts[mark] = append(parts[mark], rest)
	}
	name, input := "in.csv", strings.Join(parts["<"], "\n")+"\n"
	if input[0] == '{' {
		name = "in.jsonl"
	}
	outcome := rig.Run(t, rig.Worker(append(args, testkit.WriteFile(t, name, input))...))
	testkit.WantText(t, outcome.Stderr, parts["!"]...)
	got := strings.FieldsFunc(strings.ReplaceAll(outcome.Stdout, `,"_error":null`, ""), func(r rune) bool { return r == '\n' })
	if len(got) != len(parts[">"]) || len(got)+len(parts["!"]) == 0 {
		t.Fatalf("got %d rows:\n%s%s", len(got), outcome.Stdout, outcome.Stderr)
	}
	for i, want := range parts[">"] {
		if !regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(want), "…", ".*") + "$").MatchString(got[i]) {
			t.Errorf("got  %s\nwant %s", got[i], want)
		}
	}
}
