package expect

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/volley-inference/volley/internal/report/errtext"
)

func (k *candidate) name() string {
	if k.item == whole {
		return fmt.Sprintf("output %q", k.output)
	}
	return fmt.Sprintf("output %q at index %d", k.output, k.item)
}

// Report prints the outcome, and is an error unless every row agrees. The column is as the user calls it.
func (c *Comparison) Report(out io.Writer, column string) error {
	if c.rows == 0 || len(c.candidates) == 0 {
		return errors.New("no row got a score, so nothing was compared")
	}
	best := slices.MinFunc(c.candidates, func(a, b *candidate) int {
		// Where most rows differ, a few that agree are chance.
		if 2*max(a.equal, b.equal) < c.rows {
			return cmp.Compare(a.sum, b.sum)
		}
		return cmp.Or(cmp.Compare(b.equal, a.equal), cmp.Compare(a.sum, b.sum))
	})
	line := func(format string, args ...any) {
		_, _ = fmt.Fprintln(out, errtext.Printable(fmt.Sprintf(format, args...)))
	}
	line("Column %q is nearest to %s.", column, best.name())
	line("%d of %d rows agree within %g. The largest difference is %.3g.",
		best.equal, c.rows, c.Tolerance, best.largest)
	if best.equal == c.rows {
		return nil
	}
	line("")
	line("The rows that differ most:")
	for _, m := range best.worst {
		line("  %s: expected %s, got %s", m.place, m.want, m.ours)
	}
	return fmt.Errorf("%d of %d rows differ from column %q", c.rows-best.equal, c.rows, column)
}
