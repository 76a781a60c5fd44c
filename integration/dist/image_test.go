//go:build real

package dist

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/volley-inference/volley/integration/rig"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/testkit/natstest"
)

// container is an image as umoci has unpacked it, with what a runtime would start.
type container struct {
	root, models string
	Process      struct {
		Args, Env []string
		Cwd       string
		User      struct{ UID, GID int }
	}
}

func unpack(t *testing.T, image string) container {
	if os.Geteuid() != 0 {
		t.Skip("only root can become the image's user")
	}
	folder := t.TempDir()
	shell(t, folder, `"$1" --insecure-policy copy "docker-archive:$3" oci:layout:it && "$2" unpack --image layout:it bundle
		mkdir -p bundle/rootfs/proc bundle/rootfs/dev bundle/rootfs/sys bundle/rootfs/models`,
		rig.Tool(t, "skopeo/bin/skopeo"), rig.Tool(t, "umoci/usr/bin/umoci"), image)
	c := container{root: filepath.Join(folder, "bundle/rootfs"), models: models(t)}
	testkit.Must(t, json.Unmarshal(testkit.ReadFile(t, filepath.Join(folder, "bundle/config.json")), &c))
	return c
}

// The mounts are private to the command, and end with it.
const enter = `root=$1 models=$2 user=$3 group=$4 folder=$5
shift 5
mount --bind -o ro "$root" "$root"
mount --bind -o ro "$models" "$root/models"
mount -t proc proc "$root/proc"
mount --rbind /dev "$root/dev"
mount --rbind /sys "$root/sys"
exec unshare --root "$root" --wd "$folder" --setuid "$user" --setgid "$group" "$@"`

// command runs the entry point as the image's user, on a root where nothing can be written.
func (c container) command(arguments ...string) *exec.Cmd {
	p := c.Process
	setup := []string{c.root, c.models, fmt.Sprint(p.User.UID), fmt.Sprint(p.User.GID), p.Cwd, p.Args[0]}
	command := exec.Command("unshare", append(append([]string{"--mount", "sh", "-ec", enter, "sh"}, setup...), arguments...)...)
	command.Env = p.Env
	return command
}

func TestTheImageScoresAStreamWithONNXAndStopsCleanly(t *testing.T) {
	t.Parallel()
	c := unpack(t, built(t, "*image.tar"))
	testkit.Equal(t, "what it starts", c.Process.Args, []string{"/worker", "run"})
	wantAgreement(t, c.command(comparison("/models", "onnx")...))

	job := []string{"score", "/models/sample.parquet", "--model", "/models/penguins.json", "--keep", "seen"}
	rig.Run(t, c.command(append(job, "--output", "scores.csv")...)).Want(t, 1, "read-only file system")
	for _, format := range []string{"parquet", "jsonl"} {
		inside := rig.Run(t, c.command(append(job, "--format", format)...)).Want(t, 0, "342 scored").Stdout
		testkit.WantText(t, inside, "seen")
	}

	js := natstest.Start(t)
	worker := rig.Start(t, c.command("run", "--nats", js.URL, "--model", "/models/penguins.onnx",
		"--features", "bill_length_mm,bill_depth_mm", "--keep", "onnx"))
	worker.Await(t, `"scoring"`)
	status := string(testkit.ReadFile(t, fmt.Sprintf("/proc/%d/status", worker.Process.Pid)))
	testkit.WantText(t, status, "Name:\tworker", "Uid:\t65532\t65532\t65532", "CapEff:\t0000000000000000")

	rig.Succeed(t, "send", c.models+"/sample.parquet", "--rows", "10", "--subject", "volley.penguins.in", "--nats", js.URL)
	for line := range strings.Lines(rig.Succeed(t, "tail", "volley.penguins.out", "--rows", "342", "--nats", js.URL)) {
		var row struct{ ONNX, Variable float64 }
		testkit.Must(t, json.Unmarshal([]byte(line), &row))
		if row.ONNX == 0 || row.Variable < row.ONNX*0.99999 || row.Variable > row.ONNX*1.00001 {
			t.Fatalf("the score differs from ONNX Runtime's own: %s", line)
		}
	}
	worker.Terminate(t)
	js.AwaitAcks("penguins")
}
