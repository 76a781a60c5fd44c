package job

import (
	"context"
	"math"
	"regexp"
	"slices"
	"strconv"

	"github.com/volley-inference/volley/internal/output/tofile"
)

// checkSameModel scores the first rows again. A version does not show all that can change, such as a
// file that a function loads late, or a model that a server has replaced under the same numeral.
func (j *job) checkSameModel(ctx context.Context, before []string) error {
	// Paid calls are not repeated, and stored values may change at any time.
	if len(before) == 0 || j.Parts.Model == nil || j.isMetered() || len(j.Settings.Lookups) > 0 {
		return nil
	}
	now, err := j.firstScores(ctx, len(before))
	if err != nil || areClose(before, now) {
		return err
	}
	again, err := j.firstScores(ctx, len(before))
	if isRandom := !areClose(now, again); err != nil || isRandom {
		return err
	}
	return tofile.ErrOutdated
}

func (j *job) firstScores(ctx context.Context, rows int) ([]string, error) {
	first := *j
	first.Limit = int64(rows)
	first.File = tofile.Config{Log: j.File.Log}
	out, err := tofile.Open(ctx, first.fileConfig())
	if err != nil {
		return nil, err
	}
	defer out.Close()
	err = first.score(ctx, out)
	return out.State().FirstScores, err
}

var numeral = regexp.MustCompile(`-?\d+(\.\d+)?([eE][-+]?\d+)?`)

// areClose allows for the rounding that another size of batch may bring. It passes over rows that have failed.
func areClose(a, b []string) bool {
	isClose := func(a, b string) bool {
		x, _ := strconv.ParseFloat(a, 64)
		y, _ := strconv.ParseFloat(b, 64)
		return a == b || math.Abs(x-y) <= 1e-5*max(math.Abs(x), 0.1)
	}
	for i := range min(len(a), len(b)) {
		isSame := numeral.ReplaceAllString(a[i], "0") == numeral.ReplaceAllString(b[i], "0") &&
			slices.EqualFunc(numeral.FindAllString(a[i], -1), numeral.FindAllString(b[i], -1), isClose)
		if !isSame && a[i] != "" && b[i] != "" {
			return false
		}
	}
	return true
}
