package scorer

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/volley-inference/volley/internal/testkit"
)

// simulated is a server with so many slots of 10 ms, 1 ms away. Its speed
// changes by up to the share noise, ten times a second.
type simulated struct {
	slots, queue    int
	noise, slowdown float64
	now, changed    time.Time
	random          *rand.Rand
}

// run makes calls for a while, and returns the share of the server's capacity
// that was used, and the mean limit.
func (v *simulated) run(s *search, span time.Duration) (used, limit float64) {
	const service, travel = 10 * time.Millisecond, time.Millisecond
	calls := 0
	for end := v.now.Add(span); v.now.Before(end); {
		latency := max(service+travel, service*time.Duration(s.limit)/time.Duration(v.slots))
		if v.now.Sub(v.changed) >= 100*time.Millisecond {
			v.changed, v.slowdown = v.now, v.noise*(2*v.random.Float64()-1)
		}
		latency += time.Duration(v.slowdown * float64(latency))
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
		s, server := newSearch(2, maxAutoConcurrency), &simulated{queue: queue, random: testkit.Random()}
		for _, server.slots = range []int{16, 1, 50, 4} {
			server.run(s, 20*time.Second)
			if used, limit := server.run(s, time.Minute); used < 0.9 || limit > 1.7*float64(server.slots)+1.5 {
				t.Errorf("%d slots and a queue of %d: %.0f%% used, with %.1f calls in flight", server.slots, queue, 100*used, limit)
			}
		}
	}
}

func TestWithRequestsFewCallsQueueAtTheServer(t *testing.T) {
	for _, slots := range []int{1, 4, 16} {
		s, server := newSearch(2, maxAutoConcurrency), &simulated{slots: slots, random: testkit.Random()}
		s.favourRequests()
		server.run(s, 20*time.Second)
		if used, limit := server.run(s, time.Minute); used < 0.85 || limit > 1.2*float64(slots) {
			t.Errorf("%d slots: %.0f%% used, with %.1f calls in flight", slots, 100*used, limit)
		}
	}
}

func TestTheSearchClimbsQuicklyOnANoisyServer(t *testing.T) {
	for seed := range uint64(20) {
		server := &simulated{slots: 16, noise: 0.2, random: rand.New(rand.NewPCG(seed, testkit.Seed()))}
		if used, limit := server.run(newSearch(2, maxAutoConcurrency), 20*time.Second); used < 0.9 || limit > 64 {
			t.Errorf("seed %d: %.0f%% used, with %.1f calls in flight", seed, 100*used, limit)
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
