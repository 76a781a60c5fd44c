package rig

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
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

// Page is where the commands of the manual run.
type Page struct {
	Folder string
	Env    []string
	// Addresses has pairs: one that the page names, and the one that stands in for it.
	Addresses []string
	t         *testing.T
	broker    string
}

// NewPage puts these folders first on the path.
func NewPage(t *testing.T, folders ...string) *Page {
	p := &Page{Folder: checkout(t), t: t, broker: FreeAddress(t)}
	path := strings.Join(append(folders, Shared, os.Getenv("PATH")), ":")
	p.Env = []string{
		"PATH=" + path, "VOLLEY_BROKER_LISTEN=" + p.broker, "NATS_URL=" + p.broker,
		"GOFLAGS=-buildvcs=false", "VIRTUAL_ENV=", "CONDA_PREFIX=",
	}
	return p
}

// Run runs a page's commands, and returns all that they print.
func (p *Page) Run(page string) (output string) {
	p.t.Helper()
	commands := strings.ReplaceAll(strings.Join(Blocks(p.t, page, "sh"), ""), "\\\n", "")
	commands = strings.NewReplacer(p.Addresses...).Replace(commands)
	for line := range strings.Lines(commands) {
		line, inBackground := strings.CutSuffix(line, " &\n")
		command := Command("sh", "-c", line)
		command.Dir = p.Folder
		command.Env = append(command.Env, p.Env...)
		if inBackground {
			Start(p.t, command).Await(p.t, `"scoring"`)
			// One that the test has given comes later, and so wins.
			p.Env = slices.Insert(p.Env, 0, "VOLLEY_NATS="+p.broker)
			continue
		}
		outcome := Run(p.t, command).Want(p.t, 0)
		output += outcome.Stdout + outcome.Stderr
	}
	return output
}

// RunPage is NewPage and Run.
func RunPage(t *testing.T, page string, folders ...string) (output string) {
	t.Helper()
	return NewPage(t, folders...).Run(page)
}
