package summary

import (
	"errors"
	"strconv"
	"strings"
)

// Allowance is how many rows may fail: a number, or a percentage of those not skipped. It is a pflag.Value.
type Allowance struct {
	amount    float64
	isPercent bool
}

// Set reads 10 or 0.5%.
func (a *Allowance) Set(text string) error {
	digits, isPercent := strings.CutSuffix(text, "%")
	amount, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
	if !isPercent {
		var rows uint64
		rows, err = strconv.ParseUint(text, 0, 64)
		amount = float64(rows)
	}
	isInRange := amount >= 0 && (amount <= 100 || !isPercent)
	if err != nil || !isInRange {
		return errors.New("give a number of rows, such as 10, or a percentage up to 100%, such as 0.5%")
	}
	*a = Allowance{amount, isPercent}
	return nil
}

func (a *Allowance) String() string {
	text := strconv.FormatFloat(a.amount, 'f', -1, 64)
	if a.isPercent {
		return text + "%"
	}
	return text
}

// Type is for a command's help.
func (a *Allowance) Type() string { return "ROWS" }

// Allows reports whether no more rows have failed than may.
func (a *Allowance) Allows(s *Summary) bool {
	if a.isPercent {
		// The share is rounded once, as the percentage was.
		return s.Failed == 0 || float64(100*s.Failed)/float64(s.Rows-s.SkippedRows) <= a.amount
	}
	return float64(s.Failed) <= a.amount
}
