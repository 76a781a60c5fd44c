package engine

import (
	"cmp"
	"math"
	"time"
)

const (
	brokerLookAhead = 25 * time.Millisecond
	// rateWindow is the time over which the pace of the stages is measured.
	rateWindow = 50 * time.Millisecond
	// maxPullBytes bounds one pull.
	maxPullBytes = 16 << 20
)

// room says how much is worth pulling now, if at most limit works may be held. It
// wants few rows, since what one worker holds no other can score.
func (a *account) room(demand Demand, limit int, now time.Time) Room {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.pace.measure(now)
	return Room{Works: a.worksToPull(demand, limit), Bytes: a.pullBytes()}
}

func (a *account) worksToPull(demand Demand, limit int) int {
	atHand := min(cmp.Or(demand.MaxWorks, limit), limit)
	free := min(limit-a.unacked, atHand-a.unreleased+demand.Parked)
	if free <= 0 || a.isFull() {
		return 0
	}
	if a.pace.rowsPerWork == 0 {
		// The first work shows how large they are.
		return max(0, 1-a.undecoded)
	}

	wantedRows := float64(demand.Rows) + a.pace.rowsPerSecond*a.lookAhead.Seconds()
	heldRows := float64(a.openRows) + float64(a.undecoded)*a.pace.rowsPerWork
	lackingRows := wantedRows - heldRows
	lackingWorks := lackingRows / a.pace.rowsPerWork

	// Few large pulls cost less than many small ones.
	lacksLittle := lackingRows < min(float64(demand.BatchRows), wantedRows/2)
	hasLittleRoom := free < min(atHand/4, int(lackingWorks))
	if lacksLittle || hasLittleRoom {
		return 0
	}
	return min(free, int(math.Ceil(lackingWorks)))
}

func (a *account) pullBytes() int { return min(a.maxBytes/4, maxPullBytes) }

// isFull holds if one more pull could pass the bound.
func (a *account) isFull() bool { return a.receivedBytes+a.pullBytes() > a.maxBytes }

// pace is how large works are, and how fast their rows are settled.
type pace struct {
	rowsPerWork, rowsPerSecond float64
	// settled counts the rows since the last measurement.
	settled  int
	measured time.Time
}

// noteWork keeps a moving average.
func (p *pace) noteWork(rows int) {
	size := float64(max(1, rows))
	if p.rowsPerWork == 0 {
		p.rowsPerWork = size
	}
	p.rowsPerWork += (size - p.rowsPerWork) / 8
}

func (p *pace) measure(now time.Time) {
	elapsed := now.Sub(p.measured)
	if elapsed < rateWindow {
		return
	}
	p.rowsPerSecond = float64(p.settled) / elapsed.Seconds()
	p.settled = 0
	p.measured = now
}
