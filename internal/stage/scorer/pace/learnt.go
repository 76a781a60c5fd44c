package pace

import (
	"math"
	"time"
)

const (
	// minTaken is how many calls between two refusals show a rate.
	minTaken = 10
	// forgetAfter is the time without a refusal after which there is taken to be no limit.
	forgetAfter = 10 * time.Minute
	// These are the calls after which the pace has doubled: in a trial, and as it creeps up later.
	trialDoubling, creepDoubling = 50, 4000
	// A trial doubles it in this time too, if calls are few.
	trialDoublingTime = 5 * time.Second
	// soonAfter tells a limit from a stray refusal: it comes again so soon after a pause.
	soonAfter = 30 * time.Second
	// A trial pays if it gets so much more through.
	worthwhile = 1.25
	// These are what is left of a pace that was refused: at once, or only after many calls.
	longStep, shortStep = 0.8, 0.96
)

// learnt is the server's rate, as its refusals show it. It has no room left at either of two
// refusals, so it takes at least the calls between them. It may take more, if it has asked for a
// longer pause than it needed. So the first estimate is followed by one trial of higher rates.
type learnt struct {
	// refusedAt is when the count of the calls that were taken began.
	refusedAt time.Time
	taken     int
	// perSecond is zero while the rate is unknown.
	perSecond float64
	isTrial   bool
}

// noteRefusal takes the time since the last pause ended.
func (l *learnt) noteRefusal(now time.Time, unpaused time.Duration) {
	since := now.Sub(l.refusedAt)
	least := float64(l.taken) / since.Seconds()
	switch {
	case since > forgetAfter, l.perSecond == 0 && unpaused > soonAfter:
		*l = learnt{}
	case l.taken < minTaken:
		return
	case l.perSecond == 0:
		*l = learnt{perSecond: least, isTrial: true}
	case l.isTrial && least < worthwhile*l.perSecond:
		*l = learnt{perSecond: max(least, l.perSecond)}
	case l.isTrial || l.taken < 10*minTaken:
		*l = learnt{perSecond: max(least, longStep*l.pace(unpaused))}
	default:
		*l = learnt{perSecond: max(least, shortStep*l.pace(unpaused))}
	}
	l.refusedAt = now
}

// pace is in calls a second. It always rises, as the limit may have been raised.
func (l *learnt) pace(unpaused time.Duration) float64 {
	taken := float64(l.taken)
	if l.isTrial {
		return l.perSecond * max(1+taken/trialDoubling, math.Exp2(unpaused.Seconds()/trialDoublingTime.Seconds()))
	}
	progress := taken / creepDoubling
	return l.perSecond * (1 + progress*progress)
}

// perRequest is in nanoseconds.
func (l *learnt) perRequest(now time.Time, unpaused time.Duration) float64 {
	if l.perSecond == 0 || now.Sub(l.refusedAt) > forgetAfter {
		return 0
	}
	return float64(time.Second) / l.pace(unpaused)
}
