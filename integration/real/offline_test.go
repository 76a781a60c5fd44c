//go:build real

package real

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/volley-inference/volley/integration/rig"
	"github.com/volley-inference/volley/internal/testkit"
)

func TestScoreReadsAndWritesS3(t *testing.T) {
	t.Parallel()
	server, model := rig.StartS3(t), rig.StartFaultyModel(t)
	for key, content := range map[string]string{"in/day=1/a.csv": "x\n1\n2\n", "in/day=2/b.jsonl": `{"x": "3"}`, "in/_SUCCESS": "", "inner/c.csv": "x\n9\n"} {
		err := server.Put(t.Context(), key, []byte(content))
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

func TestS3CredentialsThatDoNotWorkStopAJobBeforeItScores(t *testing.T) {
	t.Parallel()
	server, model, input := rig.StartS3(t), rig.StartFaultyModel(t), testkit.WriteFile(t, "in.csv", "x\n1\n")
	endpoint, id, secret := server.Env[0], server.Env[1], server.Env[2]
	keys := testkit.WriteFile(t, "keys.json", `{"Version": 1, "AccessKeyId": "volley", "SecretAccessKey": "volley-secret"}`)
	// A job that fell back to the default profile would succeed.
	config := "AWS_CONFIG_FILE=" + testkit.WriteFile(t, "config", "[default]\naws_access_key_id = volley\naws_secret_access_key = volley-secret\n"+
		"[profile helper]\ncredential_process = cat "+keys+"\n"+strings.Replace(endpoint, "AWS_ENDPOINT_URL", "endpoint_url", 1)+"\n"+
		"[profile expired]\ncredential_process = false\n[profile empty]\nregion = us-east-1\n")
	score := func(env ...string) rig.Outcome {
		command := rig.Worker("score", input, "--model", model.Ref, "-o", "s3://bucket/out.csv")
		command.Env, command.Dir = append(command.Env, env...), t.TempDir()
		return rig.Run(t, command)
	}
	for cause, env := range map[string][]string{
		"check AWS_PROFILE":                 {config, "AWS_PROFILE=mistyped"},
		"log in again":                      {config, "AWS_PROFILE=expired"},
		"getting the AWS credentials":       {config, "AWS_PROFILE=empty"},
		"set both, or neither":              {config, id},
		"signature":                         {id, secret + "-wrong"},
		"access key ID you provided":        {id + "-wrong", secret},
		"no AWS credentials were found, so": {},
	} {
		outcome := score(append(env, endpoint)...).Want(t, 1, cause)
		testkit.Equal(t, "work was done", strings.Contains(outcome.Stderr, "uploading"), false)
	}
	score(config, "AWS_PROFILE=helper").Want(t, 0)
}

func TestADeltaTableIsReadFromS3(t *testing.T) {
	t.Parallel()
	server, model := rig.StartS3(t), rig.StartFaultyModel(t)
	table := os.DirFS(rig.Path("integration", "testdata", "spark", "delta-sidecars"))
	testkit.Must(t, fs.WalkDir(table, ".", func(name string, entry fs.DirEntry, err error) error {
		if data, readErr := fs.ReadFile(table, name); readErr == nil {
			err = server.Put(t.Context(), "lake/t/"+name, data)
		}
		return err
	}))
	score := func(input string) rig.Outcome {
		command := rig.Worker("score", input, "--model", model.Ref)
		command.Env = append(command.Env, server.Env...)
		return rig.Run(t, command)
	}
	score("s3://bucket/lake/t/").Want(t, 0, "5 rows in")
	for _, input := range []string{"s3://bucket/lake", "s3://bucket/lake/t/part=__HIVE_DEFAULT_PARTITION__", "s3://bucket/lake/t/*/*.parquet"} {
		score(input).Want(t, 1, "files of the Delta table s3://bucket/lake/t")
	}
}

func TestTablesOfDeltaAndIcebergHaveTheRowsThatTheirLibrariesRead(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	script(t, "kept_columns.py", "model", folder)
	script(t, "table_formats.py", folder, rig.Path("integration", "testdata", "spark"))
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
