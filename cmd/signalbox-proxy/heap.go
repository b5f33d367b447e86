package main

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// headroom is how much more garbage a busy proxy gathers between collections.
	headroom = 8 << 20
	// The proxy is quiet if it allocates less than quietBytes in a quietPeriod.
	quietBytes, quietPeriod = 1 << 20, 5 * time.Second
)

// tendHeap trades memory for speed while the proxy is busy, and gives it back when
// it is quiet. It never returns.
//
// The live heap is so small that a busy proxy would collect dozens of times a second.
// A higher GOGC would cure that, but also multiply the heap of a proxy with thousands
// of streams. The ballast adds a fixed amount, and is never touched, so never resident.
func tendHeap() {
	ballast := make([]byte, headroom)
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	var atLastTick, atLastRelease uint64
	for range time.Tick(quietPeriod) {
		metrics.Read(sample)
		allocated := sample[0].Value.Uint64()
		if allocated-atLastTick < quietBytes && allocated-atLastRelease > quietBytes {
			runtime.GC() // a pool's buffers outlive one collection
			debug.FreeOSMemory()
			atLastRelease = allocated
		}
		atLastTick = allocated
		runtime.KeepAlive(ballast)
	}
}
