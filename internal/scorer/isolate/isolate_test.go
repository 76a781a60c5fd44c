package isolate

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/volley-inference/volley/batcher"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/model"
)

var update = flag.Bool("update", false, "write the transcripts in testdata anew")

var (
	errBadRow = errors.New("bad row")
	errBroken = errors.New("broken")
)

// world is a model, and all that a Case has made of it.
type world struct {
	rows int
	bad  []int
	// fault, if set, may fail any call. It counts them from 1, and a probe has no rows.
	fault func(call int, rows []int) error
	// warm says that some row has succeeded, so that there is a probe.
	warm bool

	calls                     int
	now                       time.Time
	history                   History
	answered, blamed, putBack []int
	transcript                strings.Builder
}

func (w *world) call(rows []int) Outcome {
	w.calls++
	w.now = w.now.Add(time.Second)
	var err error
	if w.fault != nil {
		err = w.fault(w.calls, rows)
	}
	if err == nil && slices.ContainsFunc(rows, func(row int) bool { return slices.Contains(w.bad, row) }) {
		err = errBadRow
	}
	if err == nil {
		w.warm = true
		w.history.NoteSuccess()
		w.answered = append(w.answered, rows...)
	}
	return Outcome{Err: err, Time: w.now, CanProbe: w.warm}
}

func (w *world) run(random *rand.Rand) {
	batch := []batcher.Range[string]{{To: w.rows}}
	first := w.call(list(batch))
	w.note(Action[string]{Verb: Call, Rows: batch}, &first)
	if first.Err == nil {
		return
	}
	c := Open(batch, first, &w.history, random)
	for action, ok := c.Next(); ok; action, ok = c.Next() {
		switch action.Verb {
		case Call, Probe:
			outcome := w.call(list(action.Rows))
			w.note(action, &outcome)
			c.Report(outcome)
			continue
		case Blame:
			w.blamed = append(w.blamed, list(action.Rows)...)
		case Requeue, Park:
			w.putBack = append(w.putBack, list(action.Rows)...)
		case Rest, LowerCap:
		}
		w.note(action, nil)
	}
}

func list(batch []batcher.Range[string]) (rows []int) {
	for _, r := range batch {
		for row := r.From; row < r.To; row++ {
			rows = append(rows, row)
		}
	}
	return rows
}

var verbs = map[Verb]string{
	Call: "call", Probe: "probe", Blame: "blame", Requeue: "requeue", Park: "park", Rest: "rest", LowerCap: "lower cap",
}

func (w *world) note(action Action[string], outcome *Outcome) {
	line := verbs[action.Verb]
	if len(action.Rows) > 0 {
		line += fmt.Sprint(" ", list(action.Rows))
	}
	switch {
	case outcome == nil && action.Err != nil:
		line += ": " + action.Err.Error()
	case outcome == nil:
	case outcome.Err != nil:
		line += " -> " + outcome.Err.Error()
	default:
		line += " -> ok"
	}
	if action.Alone && outcome != nil {
		line += " (alone)"
	}
	w.transcript.WriteString(line + "\n")
}

func during(first, last int, err error) func(int, []int) error {
	return func(call int, _ []int) error {
		if first <= call && call <= last {
			return err
		}
		return nil
	}
}

func TestTranscripts(t *testing.T) {
	tooLarge := func(_ int, rows []int) error {
		if len(rows) > 2 {
			return model.ErrTooLarge
		}
		return nil
	}
	for name, w := range map[string]*world{
		"one-bad-row":          {rows: 8, bad: []int{5}},
		"two-bad-rows":         {rows: 4, bad: []int{0, 3}, warm: true},
		"a-fluke":              {rows: 8, fault: during(1, 1, errBroken)},
		"an-outage":            {rows: 4, fault: during(1, 6, errBroken), warm: true},
		"away-while-halving":   {rows: 2, bad: []int{1}, fault: during(2, 4, model.ErrUnavailable)},
		"an-outage-in-a-proof": {rows: 1, fault: during(1, 3, errBroken), warm: true},
		"a-cold-start":         {rows: 4, bad: []int{0, 2}},
		"nothing-works":        {rows: 4, bad: []int{0, 1, 2, 3}},
		"too-large":            {rows: 8, fault: tooLarge},
	} {
		t.Run(name, func(t *testing.T) {
			w.run(rand.New(rand.NewPCG(1, 1)))
			path := "testdata/" + name + ".txt"
			if *update {
				testkit.Must(t, os.WriteFile(path, []byte(w.transcript.String()), 0o600))
			}
			testkit.Equal(t, "transcript", w.transcript.String(), string(testkit.ReadFile(t, path)))
		})
	}
}

func TestEachRowHasOneFateAndOnlyBadRowsAreBlamed(t *testing.T) {
	testkit.Property(t, func(t *rapid.T) {
		w := &world{rows: rapid.IntRange(1, 64).Draw(t, "rows"), warm: rapid.Bool().Draw(t, "warm")}
		w.bad = rapid.SliceOfN(rapid.IntRange(0, w.rows-1), 0, 5).Draw(t, "bad")
		begins := rapid.IntRange(1, 40).Draw(t, "outage begins")
		lasts := rapid.IntRange(0, 60).Draw(t, "outage lasts")
		w.fault = during(begins, begins+lasts-1, errBroken)
		w.run(rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0)))

		for _, row := range w.blamed {
			if !slices.Contains(w.bad, row) {
				t.Fatalf("good row %d was blamed:\n%s", row, &w.transcript)
			}
		}
		fates := slices.Concat(w.answered, w.blamed, w.putBack)
		slices.Sort(fates)
		testkit.Equal(t, "rows with a fate", fates, list([]batcher.Range[string]{{To: w.rows}}))
	})
}
