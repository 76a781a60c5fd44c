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

// textOf takes a page below the repository's root, or a whole path.
func textOf(t *testing.T, page string) string {
	if !filepath.IsAbs(page) {
		page = Path(page)
	}
	return string(testkit.ReadFile(t, page))
}

// Blocks are those of one language in a page of the manual.
func Blocks(t *testing.T, page, language string) []string {
	t.Helper()
	return blocksIn(t, textOf(t, page), language)
}

func blocksIn(t *testing.T, text, language string) (blocks []string) {
	t.Helper()
	block := regexp.MustCompile("(?s)```" + language + "\n(.*?)```")
	for _, match := range block.FindAllStringSubmatch(text, -1) {
		blocks = append(blocks, match[1])
	}
	testkit.Equal(t, "there are blocks", len(blocks) > 0, true)
	return blocks
}

// WantOutputOf looks for all the output that a page shows. There, … stands for any part of a line.
func WantOutputOf(t *testing.T, page, output string) {
	t.Helper()
	for _, block := range Blocks(t, page, "text") {
		pattern := strings.ReplaceAll(regexp.QuoteMeta(block), "…", ".*")
		if !regexp.MustCompile(pattern).MatchString(output) {
			t.Errorf("%s shows\n%s\nwhich is not in\n%s", page, block, output[max(0, len(output)-6000):])
		}
	}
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
	// Broker is where a worker's own broker listens.
	Broker string
	t      *testing.T
}

// NewPage puts these folders first on the path.
func NewPage(t *testing.T, folders ...string) *Page {
	p := &Page{Folder: checkout(t), t: t, Broker: FreeAddress(t)}
	path := strings.Join(append(folders, Shared, os.Getenv("PATH")), ":")
	p.Env = []string{
		"PATH=" + path, "VOLLEY_BROKER_LISTEN=" + p.Broker, "NATS_URL=" + p.Broker,
		GoFlags("-buildvcs=false"), "VIRTUAL_ENV=", "CONDA_PREFIX=",
	}
	return p
}

// GoFlags adds one to the caller's own, as other flags would have Go compile everything again.
func GoFlags(flag string) string { return "GOFLAGS=" + os.Getenv("GOFLAGS") + " " + flag }

// Run runs a page's commands, and returns all that they print.
func (p *Page) Run(page string) (output string) {
	p.t.Helper()
	return p.run(Blocks(p.t, page, "sh"))
}

// RunSection is Run for the commands under one heading.
func (p *Page) RunSection(page, heading string) (output string) {
	p.t.Helper()
	_, rest, _ := strings.Cut(textOf(p.t, page), "# "+heading+"\n")
	section, _, _ := strings.Cut(rest, "\n#")
	return p.run(blocksIn(p.t, section, "sh"))
}

func (p *Page) run(blocks []string) (output string) {
	p.t.Helper()
	commands := strings.ReplaceAll(strings.Join(blocks, ""), "\\\n", "")
	commands = strings.NewReplacer(p.Addresses...).Replace(commands)
	for line := range strings.Lines(commands) {
		line, inBackground := strings.CutSuffix(line, " &\n")
		// The two outputs mix, as on a terminal.
		command := Command("sh", "-c", "exec 2>&1; "+line)
		command.Dir = p.Folder
		command.Env = append(command.Env, p.Env...)
		if inBackground {
			Start(p.t, command).Await(p.t, `"scoring"|INFO scoring`)
			// One that the test has given comes later, and so wins.
			p.Env = slices.Insert(p.Env, 0, "VOLLEY_NATS="+p.Broker)
			continue
		}
		output += Run(p.t, command).Want(p.t, 0).Stdout
	}
	return output
}

// RunPage is NewPage and Run.
func RunPage(t *testing.T, page string, folders ...string) (output string) {
	t.Helper()
	return NewPage(t, folders...).Run(page)
}
