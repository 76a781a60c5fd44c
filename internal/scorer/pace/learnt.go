package pace

import "time"

const (
	// minTaken is how many calls between two refusals show a rate.
	minTaken = 10
	// forgetAfter is the time without a refusal after which there is taken to be no limit.
	forgetAfter = 10 * time.Minute
	// doubledAfter is the number of calls after which the pace has crept up to twice the rate.
	doubledAfter = 2000
	// margin keeps the pace just below the rate.
	margin = 0.99
)

// learnt is the server's rate, as its refusals show it. It has no room left at either of two
// refusals, so what it took between them is all that it would.
type learnt struct {
	// refusedAt is when the count of the calls that were taken began.
	refusedAt time.Time
	taken     int
	// perSecond is zero while the rate is unknown.
	perSecond float64
}

func (l *learnt) noteRefusal(now time.Time) {
	switch since := now.Sub(l.refusedAt); {
	case since > forgetAfter:
		l.perSecond = 0
	case l.taken < minTaken:
		return
	default:
		// A pause may have been longer than the server needed, so the rate falls by steps.
		l.perSecond = margin * max(float64(l.taken)/since.Seconds(), 0.9*l.perSecond)
	}
	l.refusedAt = now
	l.taken = 0
}

// perRequest is in nanoseconds. It shrinks, slowly at first, as the limit may have been raised.
func (l *learnt) perRequest(now time.Time) float64 {
	if l.perSecond == 0 || now.Sub(l.refusedAt) > forgetAfter {
		return 0
	}
	progress := float64(l.taken) / doubledAfter
	return float64(time.Second) / (l.perSecond * (1 + progress*progress))
}
