package controller

import (
	"os"
	"runtime/debug"
)

const (
	// manyNamespaces is where the watches, a dozen in each, are most of the heap.
	manyNamespaces = 50
	tightGCPercent = 20
)

// tightenHeap keeps Go from doubling a heap that is mostly idle watches, which
// never become garbage. It trades CPU for memory, and GOGC overrules it.
func tightenHeap(options Options) {
	if len(options.Namespaces) >= manyNamespaces && os.Getenv("GOGC") == "" {
		debug.SetGCPercent(tightGCPercent)
	}
}
