//go:build real

package dist

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/volley-inference/volley/integration/rig"
	"github.com/volley-inference/volley/internal/testkit"
)

// bare has no path and no home, so the worker can find only what lies beside it.
func bare(t *testing.T, worker string, arguments ...string) *exec.Cmd {
	command := exec.Command(worker, arguments...)
	command.Dir = t.TempDir()
	command.Env = []string{"PATH=", "HOME=" + command.Dir}
	return command
}

func wantAgreement(t *testing.T, command *exec.Cmd) {
	t.Helper()
	testkit.WantText(t, rig.Run(t, command).Want(t, 0).Stdout, allAgree)
}

// wantFramesScored imports the package outside the checkout.
func wantFramesScored(t *testing.T, environment string) {
	python, examples := filepath.Join(environment, "bin/python"), rig.Path("examples")
	script := rig.Path("integration/dist/py/notebook.py")
	rig.Run(t, bare(t, python, "-B", script, examples+"/penguins.csv", examples+"/penguins.json")).Want(t, 0)

	page := bare(t, python, "-c", strings.Join(rig.Blocks(t, "docs/notebook.md", "python"), ""))
	testkit.Must(t, os.Symlink(examples, filepath.Join(page.Dir, "examples")))
	rig.WantOutputOf(t, "docs/notebook.md", rig.Run(t, page).Want(t, 0).Stdout)
}

func TestTheWheelFindsItsOwnEnvironment(t *testing.T) {
	t.Parallel()
	wheel, samples, folder := built(t, "*.whl"), models(t), t.TempDir()
	// Brackets and spaces mean something in a pattern and in a shell.
	environment := filepath.Join(folder, "my [new] environment")
	worker := filepath.Join(environment, "bin", "worker")

	shell(t, folder, `python3 -m venv "$1" && "$1/bin/python" -m pip install --no-index --no-deps "$2"`, environment, wheel)
	wantAgreement(t, bare(t, worker, comparison(samples, "json")...))
	rig.Run(t, bare(t, worker, comparison(samples, "onnx")...)).Want(t, 1, "pip install onnxruntime")

	shell(t, folder, `"$1/bin/python" -m pip install --no-compile --constraint "$3" "$2" onnxruntime scikit-learn polars`,
		environment, wheel, constraints(t))
	wantFramesScored(t, environment)
	wantAgreement(t, bare(t, worker, comparison(samples, "onnx")...))

	// Users of conda have another environment active nearly all the time, and pipx links to its commands.
	shell(t, folder, `python3 -m venv --without-pip other && ln -s "$1" link`, worker)
	linked := bare(t, filepath.Join(folder, "link"), comparison(samples, "joblib")...)
	linked.Env = append(linked.Env, "CONDA_PREFIX="+filepath.Join(folder, "other"))
	wantAgreement(t, linked)

	// A worker that is only copied into an environment takes the active one.
	shell(t, folder, `cp "$1" other/bin`, worker)
	copied := bare(t, filepath.Join(folder, "other/bin/worker"), comparison(samples, "joblib")...)
	copied.Env = append(copied.Env, "VIRTUAL_ENV="+environment)
	wantAgreement(t, copied)
}

func TestTheArchiveScoresItsOwnExample(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	shell(t, folder, `tar -xzf "$1"`, built(t, "*.tar.gz"))
	unpacked := onlyMatch(t, folder, "*")
	testkit.WantText(t, shell(t, unpacked, "./worker score examples/penguins.csv --model examples/penguins.json"), "344 scored")
	wantAgreement(t, bare(t, filepath.Join(unpacked, "worker"), comparison(models(t), "json")...))
	testkit.WantText(t, shell(t, unpacked, "cat THIRD_PARTY.txt"), "==== Go: LICENSE", "==== github.com/apache/arrow/go/v17: LICENSE")
}
