package fromstream

import "github.com/volley-inference/volley/internal/jet/streams"

// sighting is the input's stream and its consumer at one moment.
type sighting struct {
	streams.Mark
	stream string
	// first is the oldest sequence that the stream has. hasHoles says that later ones are gone too.
	first    uint64
	hasHoles bool
	// isAllInput says that the stream has no other subjects.
	isAllInput bool
}

// skippedSince finds messages that were removed before any delivery. Redeliveries can hide some.
func (now sighting) skippedSince(before streams.Mark) streams.Loss {
	isIntact := now.first <= before.Reached+1 && !now.hasHoles
	if isIntact || now.Deliveries < before.Deliveries {
		return streams.Loss{}
	}
	due := max(now.Reached, before.Reached) - before.Reached
	if !now.isAllInput {
		// Nothing tells the subject of a removed message, so only those count that were seen to wait.
		due = before.Waiting
		if now.Reached < before.Last {
			due -= min(due, now.Waiting)
		}
	}
	skipped := due - min(due, now.Deliveries-before.Deliveries)
	loss := streams.Loss{Stream: now.stream, From: before.Reached + 1, To: now.first - 1, Messages: skipped}
	if now.hasHoles || now.first < loss.From+skipped {
		loss.To = max(now.Reached, before.Last)
	}
	return loss
}

// abandonedSince finds messages that were removed after their worker had stopped. It is for when no
// worker can be holding them.
func (now sighting) abandonedSince(before streams.Mark) streams.Loss {
	if before.Stuck == 0 || before.Stuck >= now.first {
		return streams.Loss{}
	}
	last := max(before.Stuck, min(before.Reached, now.first-1))
	return streams.Loss{Stream: now.stream, From: before.Stuck, To: last, Messages: 1}
}

// awaits reports whether an older mark still has messages whose fate only it can show.
func (now sighting) awaits(before streams.Mark) bool {
	isUndelivered := now.Deliveries >= before.Deliveries && before.Waiting > now.Deliveries-before.Deliveries
	return !now.isAllInput && isUndelivered && now.Reached < before.Last
}
