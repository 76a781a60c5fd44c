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

// LimitMemory tells the collector of --memory, on top of what is loaded by now.
func (s Setup) LimitMemory() {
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
	// minGarbage is small enough to leave the peak under full load as it is.
	minGarbage = 8 << 20
)

// spaceCollections lets large messages leave up to a fifth of --memory as
// garbage. By Go's own rule, every few dozen of them would cost a collection, and
// so would every few hundred small ones under a light load.
func (s Setup) spaceCollections(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	var bytes, objects uint64
	for percent, tick := 100, time.Tick(100*time.Millisecond); ctx.Err() == nil; <-tick {
		bytesBefore, objectsBefore := bytes, objects
		bytes = readMetric(allocatedBytes)
		objects = readMetric(allocatedObjects)
		garbage := min(max(minGarbage, objectsPerCollection*(bytes-bytesBefore)/max(1, objects-objectsBefore)),
			uint64(s.Pipeline.Memory/5))
		// A change stops the world, so it comes in whole steps.
		if wanted := 100 * int(max(1, garbage/max(1, readMetric(liveBytes)))); wanted != percent {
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
