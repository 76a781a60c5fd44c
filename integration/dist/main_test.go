//go:build real

// These tests build what users install, as the manual says, and use it outside the checkout.
// Those under the tag "slow" take too long for CI.
package dist

import (
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"testing"

	"github.com/volley-inference/volley/integration/rig"
	"github.com/volley-inference/volley/internal/testkit"
)

func TestMain(m *testing.M) { rig.Main(m, 2) }

// shell runs commands in a folder, and returns all that they print. They see the arguments as $1 and so on.
func shell(t *testing.T, folder, commands string, arguments ...string) string {
	t.Helper()
	command := rig.Command("sh", append([]string{"-ec", commands, "sh"}, arguments...)...)
	command.Dir = folder
	outcome := rig.Run(t, command).Want(t, 0)
	return outcome.Stdout + outcome.Stderr
}

// shared is a path that one test makes, and that all may then read.
type shared struct {
	once sync.Once
	path string
}

func (s *shared) get(t *testing.T, make func(folder string) string) string {
	t.Helper()
	s.once.Do(func() {
		folder, err := os.MkdirTemp(rig.Shared, "")
		testkit.Must(t, err)
		s.path = make(folder)
	})
	if s.path == "" {
		t.Fatal("another test has failed to make what this one needs")
	}
	return s.path
}

var theRepository, theRelease, theModels shared

// repository is the git URL of one commit with the checkout's files as they are, committed or not.
func repository(t *testing.T) string {
	return theRepository.get(t, func(folder string) string {
		shell(t, rig.Path(), `git ls-files --cached --others --exclude-standard | tar -c --ignore-failed-read -T - | tar -x -C "$1"
			cd "$1" && git init -q && git add --all --force
			git -c user.name=test -c user.email=test@example.org commit -qm Snapshot`, folder)
		return "file://" + folder
	})
}

// newUser has a fresh clone, and a fresh Python environment that is active.
func newUser(t *testing.T, folder string) *rig.Page {
	shell(t, folder, `git clone -q "$1" volley && python3 -m venv environment`, repository(t))
	page := rig.NewPage(t)
	page.Folder = filepath.Join(folder, "volley")
	environment := filepath.Join(folder, "environment")
	page.Env = append(page.Env, "PATH="+environment+"/bin:"+os.Getenv("PATH"), "VIRTUAL_ENV="+environment,
		rig.GoFlags("-buildvcs=auto"), "VOLLEY_TOOLS="+rig.Tool(t, ""), "PIP_CONSTRAINT="+constraints(t), "PIP_NO_COMPILE=0")
	return page
}

// constraints hold pip to the versions of the other tests. They may name no extras.
func constraints(t *testing.T) string {
	pinned := string(testkit.ReadFile(t, rig.Path("integration/requirements/python.txt")))
	return testkit.WriteFile(t, "constraints.txt", regexp.MustCompile(`\[.*\]`).ReplaceAllString(pinned, ""))
}

// built finds a file of the release for Linux on amd64.
func built(t *testing.T, pattern string) string {
	t.Helper()
	dist := theRelease.get(t, func(folder string) string {
		user := newUser(t, folder)
		testkit.WantText(t, user.RunSection("docs/install.md", "Building a release"), "image.tar: OK", "volley v0.0.0-")
		return filepath.Join(user.Folder, "dist")
	})
	return onlyMatch(t, dist, pattern)
}

func onlyMatch(t *testing.T, folder, pattern string) string {
	t.Helper()
	found, err := filepath.Glob(filepath.Join(folder, pattern))
	testkit.Must(t, err)
	testkit.Equal(t, "files that match "+pattern, len(found), 1)
	return found[0]
}

// models has penguins.json, penguins.onnx and penguins.joblib, and sample.parquet with their libraries' own scores.
func models(t *testing.T) string {
	return theModels.get(t, func(folder string) string {
		rig.Python(t, "py/write_models.py", rig.Path("examples"), folder)
		testkit.Must(t, os.Chmod(folder, 0o755))
		return folder
	})
}

// comparison is the command that holds a model's scores against its library's.
func comparison(folder, ending string) []string {
	arguments := []string{"check", folder + "/sample.parquet", "--model", folder + "/penguins." + ending, "--expect", ending}
	if ending == "onnx" {
		arguments = append(arguments, "--features", "bill_length_mm,bill_depth_mm")
	}
	return arguments
}

const allAgree = "342 of 342 rows agree"
