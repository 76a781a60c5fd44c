package integration

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/volley-inference/volley/integration/rig"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/testkit/natstest"
)

func TestSendAndUntilIdleCanBeRunTwice(t *testing.T) {
	t.Parallel()
	args := []string{
		"run", "--model", penguinModel, "--until-idle", "--sink", "stdout",
		"--broker-listen", rig.FreeAddress(t), "--broker-store", t.TempDir(),
	}
	for range 2 {
		outcome := rig.Run(t, rig.Worker(append(args, "--send", penguins)...))
		wantPenguinLines(t, outcome.Want(t, 0, "penguins: 344 rows scored, 0 failed, 0 dead letters").Stdout)
	}
	idle := rig.Run(t, rig.Worker(args...)).Want(t, 0, "penguins: 0 rows scored")
	testkit.Equal(t, "output with no backlog", idle.Stdout, "")
}

func TestUntilIdleStoresAndAcksTheWholeBacklog(t *testing.T) {
	t.Parallel()
	js, folder := natstest.Start(t), t.TempDir()
	rig.Succeed(t, "send", penguins, "--subject", "volley.penguins.in", "--rows", "1", "--nats", js.URL)
	js.Send("volley.penguins.in", []byte("no Arrow"))
	command := rig.Worker("run", "--model", penguinModel, "--nats", js.URL, "--until-idle",
		"--sink", "parquet:"+folder+"?roll_age=1h", "--max-failed", "1")
	rig.Run(t, command).Want(t, 0, "344 rows scored, 0 failed, 1 dead letters")

	info := js.Info("volley.penguins.in", "penguins")
	testkit.Equal(t, "undelivered and unacked", [2]int{int(info.NumPending), info.NumAckPending}, [2]int{})
	names, err := filepath.Glob(filepath.Join(folder, "*.parquet"))
	testkit.Must(t, err)
	var lines strings.Builder
	for _, name := range names {
		_, some := testkit.ReadParquet(t, name)
		lines.WriteString(some)
	}
	wantPenguinLines(t, lines.String())
}

func TestUntilIdleGivesUpOnAModelThatIsAway(t *testing.T) {
	t.Parallel()
	js, model := natstest.Start(t), rig.StartFaultyModel(t)
	model.Set(rig.Errors)
	command := rig.Worker("run", "--model", model.Ref, "--nats", js.URL, "--until-idle",
		"--send", testkit.WriteFile(t, "in.csv", "x\n1\n"), "--give-up-after", "200ms")
	rig.Run(t, command).Want(t, 1, "--give-up-after")
}

func TestMistakesWithSendAreExplained(t *testing.T) {
	t.Parallel()
	run := func(args ...string) rig.Outcome {
		return rig.Run(t, rig.Worker(append([]string{"run", "--model", penguinModel, "--until-idle"}, args...)...))
	}
	run("--send", "missing.csv").Want(t, 1, "missing.csv")
	run("--send", penguins, "--input", "events.*").Want(t, 2, "--send publishes to the input")
	run("--send", penguins, "--rescore-from", "1").Want(t, 2, "leave --send out")
}
