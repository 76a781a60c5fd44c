package pipeline

import (
	"math/rand/v2"
	"testing"
	"time"
)

// simulated is a server with so many slots of 10 ms, 1 ms away.
type simulated struct {
	slots, queue int
	now          time.Time
	random       *rand.Rand
}

// run makes calls for a while, and returns the share of the server's capacity
// that was used, and the mean limit.
func (v *simulated) run(s *search, span time.Duration) (used, limit float64) {
	const service, travel = 10 * time.Millisecond, time.Millisecond
	calls := 0
	for end := v.now.Add(span); v.now.Before(end); {
		latency := max(service+travel, service*time.Duration(s.limit)/time.Duration(v.slots))
		elapsed := latency / time.Duration(s.limit)
		v.now, limit = v.now.Add(elapsed), limit+float64(s.limit)*elapsed.Seconds()/span.Seconds()
		if v.queue > 0 && s.limit > v.slots+v.queue {
			s.giveWay(v.now)
			continue
		}
		calls++
		s.observe(64, 0, time.Duration(float64(latency)*(0.9+0.2*v.random.Float64())))
	}
	return float64(calls) * service.Seconds() / span.Seconds() / float64(v.slots), limit
}

func TestTheSearchFindsAndFollowsAServersSlots(t *testing.T) {
	for _, queue := range []int{0, 2} {
		s, server := newSearch(2, maxAutoConcurrency), &simulated{queue: queue, random: rand.New(rand.NewPCG(1, 1))}
		for _, server.slots = range []int{16, 1, 50, 4} {
			server.run(s, 20*time.Second)
			if used, limit := server.run(s, time.Minute); used < 0.9 || limit > 1.4*float64(server.slots)+1.5 {
				t.Errorf("%d slots and a queue of %d: %.0f%% used, with %.1f calls in flight", server.slots, queue, 100*used, limit)
			}
		}
	}
}

func TestTheSearchRestsWhileSlotsWaitForRows(t *testing.T) {
	s := newSearch(2, maxAutoConcurrency)
	for range 10000 {
		if s.observe(1, 10*time.Millisecond, 10*time.Millisecond); s.limit != 2 {
			t.Fatalf("the limit went to %d", s.limit)
		}
	}
}
