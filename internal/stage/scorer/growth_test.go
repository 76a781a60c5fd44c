package scorer

import (
	"testing"
	"time"
)

func TestBatchesGrowOnlyWhileCallsStayShort(t *testing.T) {
	for _, c := range []struct {
		perCall, perRow time.Duration
		least, most     int
	}{
		{20 * time.Millisecond, 5 * time.Microsecond, 65536, 65536},
		{0, time.Millisecond, 900, 1000},
		{0, 500 * time.Millisecond, startRows, startRows},
		{2 * time.Second, time.Millisecond, 10_000, 13_000},
	} {
		g := newGrowth(true, time.Minute)
		rows := 0
		for range 10 {
			rows = min(g.maxRows(), 65536)
			g.noteCall(rows, c.perCall+time.Duration(rows)*c.perRow)
		}
		if rows < c.least || rows > c.most {
			t.Errorf("%+v: batches have %d rows", c, rows)
		}
	}
}
