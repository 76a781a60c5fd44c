//go:build real && slow

package dist

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/volley-inference/volley/integration/rig"
	"github.com/volley-inference/volley/internal/testkit"
)

// asReleased lets a command use what deploy/release has compiled for a target with no cgo.
const asReleased = "export CGO_ENABLED=0 GOFLAGS='-trimpath -gcflags=all=-dwarf=false -tags=grpcnotrace'\n"

func TestTwoBuildsOfOneCommitHaveTheSameChecksums(t *testing.T) {
	folder := t.TempDir()
	shell(t, folder, `git clone -q "$1" first && VOLLEY_TOOLS="$2" first/deploy/release`, repository(t), rig.Tool(t, ""))
	// The second shares no cache, tool, folder, mask or time zone with the first.
	shell(t, folder, `umask 077 && git clone -q "$1" second
		export TZ=Asia/Tokyo GOCACHE="$PWD/go" ZIG_GLOBAL_CACHE_DIR="$PWD/zig"
		second/deploy/release`, repository(t))
	checksums := shell(t, folder, "cat first/dist/SHA256SUMS")
	t.Log(checksums, shell(t, folder, "ls -l first/dist"))
	testkit.Equal(t, "five archives, five wheels and the image", strings.Count(checksums, "\n"), 11)
	testkit.Equal(t, "the second build", shell(t, folder, "cat second/dist/SHA256SUMS"), checksums)
}

func TestTheBuildsThatCannotRunHerePassVet(t *testing.T) {
	for _, target := range []string{"darwin/amd64", "darwin/arm64", "windows/amd64"} {
		system, architecture, _ := strings.Cut(target, "/")
		// The rig starts process groups, which Windows lacks.
		shell(t, rig.Path(), asReleased+`GOOS=$1 GOARCH=$2 go vet $(go list ./... | grep -v /integration)`, system, architecture)
	}
}

func TestARMUnderQEMU(t *testing.T) {
	qemu := rig.Tool(t, "qemu/usr/bin/qemu-aarch64-static")
	t.Log(shell(t, rig.Path(), asReleased+`GOARCH=arm64 go test -count 1 -timeout 30m -exec "$1" \
		./internal/backend/trees ./internal/backend/xgboost ./internal/backend/lightgbm \
		./arrowcodec ./internal/table/number/... ./internal/format/...`, qemu))

	folder := t.TempDir()
	shell(t, folder, `git clone -q "$1" volley && VOLLEY_TOOLS="$2" volley/deploy/release linux/arm64
		tar -xzf volley/dist/*.tar.gz --strip-components 1`, repository(t), rig.Tool(t, ""))
	onARM := func(arguments ...string) rig.Outcome {
		return rig.Run(t, bare(t, qemu, append([]string{filepath.Join(folder, "worker")}, arguments...)...))
	}
	testkit.WantText(t, onARM("version").Stdout, "linux/arm64")
	testkit.WantText(t, onARM(comparison(models(t), "json")...).Want(t, 0).Stdout, allAgree)
	onARM(comparison(models(t), "onnx")...).Want(t, 1, "cannot run ONNX models")

	penguins, model := rig.Path("examples/penguins.csv"), rig.Path("examples/penguins.json")
	output := filepath.Join(folder, "scores.csv")
	onARM("score", penguins, "--model", model, "--output", output).Want(t, 0, "344 scored")
	testkit.Equal(t, "the job", string(testkit.ReadFile(t, output)), rig.Succeed(t, "score", penguins, "--model", model))
	onARM("run", "--model", model, "--send", penguins, "--until-idle", "--broker-listen", "127.0.0.1:0").Want(t, 0, "344 rows scored")
}
