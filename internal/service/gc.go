package service

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// programBytes is for the binary's own pages, of which the collector knows nothing.
const programBytes = 48 << 20

// TuneCollector sets Go's collector to --memory and, until ctx ends, to the work.
func (s Setup) TuneCollector(ctx context.Context) {
	s.limitMemory()
	go s.spaceCollections(ctx)
}

// limitMemory counts on top of what is loaded by now.
func (s Setup) limitMemory() {
	if os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	// With less than two thirds, a full worker would do little but collect.
	heapBytes := max(s.Pipeline.Memory-programBytes, s.Pipeline.Memory/3*2)
	runtime.GC()
	debug.SetMemoryLimit(int64(heapBytes) + int64(readMetric(liveBytes)))
}

const (
	liveBytes        = "/gc/heap/live:bytes"
	allocatedBytes   = "/gc/heap/allocs:bytes"
	allocatedObjects = "/gc/heap/allocs:objects"
	// objectsPerCollection is fewer than small messages leave anyway.
	objectsPerCollection = 20_000
	// ticksPerCollection allows five collections a second, which cost next to nothing.
	ticksPerCollection = 2
	// minGarbage is somewhat more than a worker holds under a full load of small messages.
	minGarbage = 10 << 20
	// minGarbageWithLookups is higher, as each message then brings a stored value too.
	minGarbageWithLookups = 48 << 20
)

// spaceCollections lets large messages leave up to a tenth of --memory as
// garbage. By Go's own rule, every few dozen of them would cost a collection, and
// so would every few hundred small ones under a light load.
func (s Setup) spaceCollections(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	var least uint64 = minGarbage
	if len(s.Pipeline.Lookups) > 0 {
		least = minGarbageWithLookups
	}
	most := uint64(s.Pipeline.Memory / 10)
	garbage := min(least, most)
	var allocations allocations
	tick, collected := time.Tick(100*time.Millisecond), nextCollection()
	for percent := 100; ctx.Err() == nil; {
		// A change stops the world, so it comes in whole steps.
		if wanted := 50 * int(max(2, 2*garbage/max(1, readMetric(liveBytes)))); wanted != percent {
			percent = wanted
			debug.SetGCPercent(percent)
		}
		select {
		case <-tick:
			garbage = min(max(allocations.worthLeaving(), least), most)
		case <-collected:
			// The share that suits an idle worker would let one that has just got busy grow far.
			collected = nextCollection()
		}
	}
}

func nextCollection() <-chan struct{} {
	ended := make(chan struct{})
	runtime.AddCleanup(new(*byte), func(c chan struct{}) { close(c) }, ended)
	return ended
}

// allocations are the totals at the last tick.
type allocations struct{ bytes, objects uint64 }

// worthLeaving is how much garbage pays, by what was allocated since then.
func (a *allocations) worthLeaving() uint64 {
	before := *a
	a.bytes = readMetric(allocatedBytes)
	a.objects = readMetric(allocatedObjects)
	newBytes := a.bytes - before.bytes
	objectBytes := newBytes / max(1, a.objects-before.objects)
	garbage := objectsPerCollection * objectBytes
	// New pages cost more than a few collections, so a short job does without them.
	garbage = min(garbage, a.bytes/8)
	// So does a slow model, whose memory would otherwise grow with its backlog.
	return min(garbage, ticksPerCollection*newBytes)
}

func readMetric(name string) uint64 {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
