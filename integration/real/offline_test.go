//go:build real

package real

import (
	"bytes"
	"path/filepath"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"

	"github.com/volley-inference/volley/integration/rig"
	"github.com/volley-inference/volley/internal/testkit"
)

func TestScoreReadsAndWritesS3(t *testing.T) {
	t.Parallel()
	server, model := rig.StartS3(t), rig.StartFaultyModel(t)
	for key, content := range map[string]string{"in/day=1/a.csv": "x\n1\n2\n", "in/day=2/b.jsonl": `{"x": "3"}`, "in/_SUCCESS": "", "inner/c.csv": "x\n9\n"} {
		_, err := server.Client.PutObject(t.Context(), "bucket", key, strings.NewReader(content), int64(len(content)), minio.PutObjectOptions{})
		testkit.Must(t, err)
	}
	score := func(args ...string) rig.Outcome {
		command := rig.Worker(append([]string{"score", "--model", model.Ref}, args...)...)
		command.Env, command.Dir = append(command.Env, server.Env...), t.TempDir()
		return rig.Run(t, command)
	}
	score("s3://bucket/in", "-o", "s3://bucket/out/scores.parquet", "--keep", "day,x", "--rename", "y=first").Want(t, 0)
	testkit.WantText(t, readParquet(t, server.Download(t, "out/")), `{"day": "2", "x": "3", "first": 6, "_error": null}`)
	testkit.Equal(t, "again", score("s3://bucket/out/*.parquet").Want(t, 0).Stdout, "day,first,y,_error\n1,2,2,\n1,4,4,\n2,6,6,\n")
	score("s3://bucket/nothing/").Want(t, 1, "s3://bucket/nothing/")
	score("s3://bucket/in", "-o", "s3://missing/scores.csv").Want(t, 1, "the bucket does not exist")
}

func TestAJobGoesOnAfterAFullDisk(t *testing.T) {
	t.Parallel()
	if rig.Command("unshare", "-Urm", "true").Run() != nil {
		t.Skip("this needs a mount namespace")
	}
	header, rows, _ := bytes.Cut(testkit.ReadFile(t, penguins), []byte("\n"))
	input, disk := testkit.WriteFile(t, "in.csv", string(header)+"\n"+strings.Repeat(string(rows), 200)), t.TempDir()
	const steps = `mount -t tmpfs -o size=2m none "$0" && ! "$@" && ls "$0" && mount -o remount,size=16m "$0" && "$@" && cat "$0"/*`
	outcome := rig.Run(t, rig.Command("unshare", "-Urm", "sh", "-c", steps, disk, rig.Binary, "score", input, "--model", penguinModel, "-o", filepath.Join(disk, "out.csv")))
	outcome.Want(t, 0, "is full; free some space", "the same command goes on from there", "were done by an earlier run")
	testkit.Equal(t, "output", outcome.Stdout, rig.Succeed(t, "score", input, "--model", penguinModel))
}

func TestAPandasRangeIndexIsAColumn(t *testing.T) {
	t.Parallel()
	script(t, "pandas_index.py", t.TempDir())
}
