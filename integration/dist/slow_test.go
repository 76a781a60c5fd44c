//go:build real && slow

package dist

import (
	"path/filepath"
	"testing"

	"github.com/volley-inference/volley/integration/rig"
	"github.com/volley-inference/volley/internal/testkit"
)

func TestTheImageWithPythonScoresAPipeline(t *testing.T) {
	user := newUser(t, t.TempDir())
	user.RunSection("docs/deploy.md", "Python in the image")
	c := unpack(t, onlyMatch(t, user.Folder, "dist/*image-python.tar"))
	wantAgreement(t, c.command(comparison("/models", "joblib")...))
	wantAgreement(t, c.command(comparison("/models", "onnx")...))
}

func TestAllOfTheREADMEWorksInAFreshClone(t *testing.T) {
	user := newUser(t, t.TempDir())
	user.Env = append(user.Env, "HF_HUB_CACHE="+rig.Tool(t, "hub"), "HF_HUB_OFFLINE=1")
	user.Addresses = []string{"127.0.0.1:4222", user.Broker}
	rig.WantOutputOf(t, "README.md", user.Run("README.md"))
}

func TestTheWorkerIsInstalledFromAGitURL(t *testing.T) {
	folder := t.TempDir()
	user := newUser(t, folder)
	user.Env = append(user.Env, "GOBIN="+folder)
	testkit.WantText(t, user.RunSection("docs/install.md", "From source"), "volley v0.0.0-")
	wantAgreement(t, bare(t, filepath.Join(folder, "environment/bin/worker"), comparison(models(t), "json")...))
	wantAgreement(t, bare(t, filepath.Join(folder, "worker"), comparison(models(t), "json")...))
	shell(t, folder, `environment/bin/pip install --no-compile --constraint "$1" scikit-learn polars`, constraints(t))
	wantFramesScored(t, filepath.Join(folder, "environment"))
}
