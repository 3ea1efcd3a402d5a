package host

import (
	"os"
	"runtime/debug"

	"keyturn.dev/keyturn/internal/filter/stream"
)

const (
	lazyGCPercent = 400
	// A parsed stream and its plan take about 25 times the stream's size.
	heapPerInputByte = 40
	leastHeapLimit   = 256 << 20
)

// TuneCollector suits Go's garbage collector to a process that filters one stream
// and exits: lazy while the heap is small, and eager as it nears what the stream
// needs. The user's GOGC or GOMEMLIMIT wins.
func TuneCollector(inputs []stream.Input) {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	var size int64
	for _, in := range inputs {
		size += int64(len(in.Data))
	}
	debug.SetGCPercent(lazyGCPercent)
	debug.SetMemoryLimit(max(heapPerInputByte*size, leastHeapLimit))
}
