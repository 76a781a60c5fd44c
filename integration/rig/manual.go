package rig

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/volley-inference/volley/internal/testkit"
)

// Blocks are those of one language in a page of the manual.
func Blocks(t *testing.T, page, language string) (texts []string) {
	t.Helper()
	block := regexp.MustCompile("(?s)```" + language + "\n(.*?)```")
	for _, match := range block.FindAllStringSubmatch(string(testkit.ReadFile(t, Path(page))), -1) {
		texts = append(texts, match[1])
	}
	testkit.Equal(t, "there are blocks", len(texts) > 0, true)
	return texts
}

// checkout stands in for a clone, so that the commands' files land elsewhere.
func checkout(t *testing.T) string {
	folder := t.TempDir()
	entries, err := os.ReadDir(Path())
	testkit.Must(t, err)
	for _, entry := range entries {
		if name := entry.Name(); entry.IsDir() && name != "volley-data" || strings.HasPrefix(name, "go.") {
			testkit.Must(t, os.Symlink(Path(name), filepath.Join(folder, name)))
		}
	}
	return folder
}

// RunPage runs a page's commands, with these folders first on the path, and returns all that they print.
func RunPage(t *testing.T, page string, folders ...string) (output string) {
	t.Helper()
	folder, address := checkout(t), FreeAddress(t)
	path := strings.Join(append(folders, Shared, os.Getenv("PATH")), ":")
	env := []string{
		"PATH=" + path, "VOLLEY_BROKER_LISTEN=" + address, "GOFLAGS=-buildvcs=false", "VIRTUAL_ENV=", "CONDA_PREFIX=",
	}
	commands := strings.ReplaceAll(strings.Join(Blocks(t, page, "sh"), ""), "\\\n", "")
	for line := range strings.Lines(commands) {
		line, inBackground := strings.CutSuffix(line, " &\n")
		command := Command("sh", "-c", line)
		command.Dir = folder
		command.Env = append(command.Env, env...)
		if inBackground {
			Start(t, command).Await(t, `"scoring"`)
			env = append(env, "VOLLEY_NATS="+address)
			continue
		}
		outcome := Run(t, command).Want(t, 0)
		output += outcome.Stdout + outcome.Stderr
	}
	return output
}
