package setting

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/volley-inference/volley/internal/testkit"
)

var flagName = regexp.MustCompile(`--[a-z][a-z-]+`)

// flagsIn lists those that a file's string literals name.
func flagsIn(t *testing.T, path string) (flags []string) {
	file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
	testkit.Must(t, err)
	for node := range ast.Preorder(file) {
		if literal, ok := node.(*ast.BasicLit); ok {
			flags = append(flags, flagName.FindAllString(literal.Value, -1)...)
		}
	}
	return flags
}

func TestEveryFlagIsInTheManual(t *testing.T) {
	manual := string(testkit.ReadFile(t, "../../../docs/configuration.md"))
	for _, flag := range flagsIn(t, "setting.go") {
		key := strings.ReplaceAll(flag[2:], "-", "_")
		if flag != "--rescore-from" && !strings.Contains(manual, "| `"+key+"` |") {
			t.Errorf("%s is no setting", flag)
		}
	}
}

func TestLibraryCodeNamesNoFlag(t *testing.T) {
	list := exec.Command("go", "list", "-deps", "-f", "{{if and .Module .Module.Main}}{{.Dir}}{{end}}",
		"./backend", "./client", "./pipeline", "./sinks/...")
	list.Dir = "../../.."
	folders, err := list.Output()
	testkit.Must(t, err)
	testkit.WantText(t, string(folders), "scorer")
	for folder := range strings.Lines(string(folders)) {
		paths, err := filepath.Glob(filepath.Join(strings.TrimSpace(folder), "*.go"))
		testkit.Must(t, err)
		for _, path := range paths {
			if strings.HasSuffix(path, "_test.go") || filepath.Base(path) == "setting.go" {
				continue
			}
			// Only the command reads text files. The others are those of the nats command.
			others := strings.Fields(`--encoding --max-msgs --max-bytes --max-deliver --max-age --discard
				--max-msgs-per-subject --subjects`)
			flags := slices.DeleteFunc(flagsIn(t, path), func(flag string) bool { return slices.Contains(others, flag) })
			if len(flags) > 0 {
				t.Errorf("%s names %v; use a Setting", path, flags)
			}
		}
	}
}
