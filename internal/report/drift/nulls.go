package drift

import "github.com/volley-inference/volley/internal/table/result"

// nullRun is how long a feature has been null.
type nullRun struct {
	// run counts the rows since the last value. Of the rows before it, so many had values.
	run, before, values int
}

func (n *nullRun) add(f result.Feature) {
	n.run += f.Nulls
	if f.Values() > 0 {
		n.before += n.run + f.Values()
		n.values += f.Values()
		n.run = 0
	}
}

// hasTurned holds once twenty values are overdue. A feature that is seldom given so gets longer, and one that has
// never had a value gets a thousand rows.
func (n *nullRun) hasTurned() bool {
	const overdue, rowsAssumed = 20, 50
	return n.run >= minRows && n.run*(n.values+1) >= overdue*(n.before+rowsAssumed)
}
