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

// spaceCollections lets large messages leave up to a fifth of --memory as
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
	var bytes, objects uint64
	for percent, tick := 100, time.Tick(100*time.Millisecond); ctx.Err() == nil; <-tick {
		bytesBefore, objectsBefore := bytes, objects
		bytes = readMetric(allocatedBytes)
		objects = readMetric(allocatedObjects)
		newBytes := bytes - bytesBefore
		objectBytes := newBytes / max(1, objects-objectsBefore)
		garbage := objectsPerCollection * objectBytes
		// New pages cost more than a few collections, so a short job does without them.
		garbage = min(garbage, bytes/8)
		// So does a slow model, whose memory would otherwise grow with its backlog.
		garbage = min(garbage, ticksPerCollection*newBytes)
		garbage = max(garbage, least)
		garbage = min(garbage, uint64(s.Pipeline.Memory/5))
		// A change stops the world, so it comes in whole steps.
		if wanted := 50 * int(max(2, 2*garbage/max(1, readMetric(liveBytes)))); wanted != percent {
			percent = wanted
			debug.SetGCPercent(percent)
		}
	}
}

func readMetric(name string) uint64 {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
