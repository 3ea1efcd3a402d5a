package stream

import (
	"fmt"
	"sync/atomic"
)

// DefaultMaxInput is the most bytes that a stream may have, unless told otherwise.
const DefaultMaxInput = 256 << 20

// TooLarge is the refusal of a stream of more than limit bytes.
func TooLarge(limit int64) error {
	size := fmt.Sprintf("%d bytes", limit)
	if limit%(1<<20) == 0 {
		size = fmt.Sprintf("%d MiB", limit>>20)
	}
	return fmt.Errorf("the input is past the limit of %s; split it, or raise --max-input", size)
}

const (
	maxDepth = 200
	// Aliases may add aliasFactor times a stream's size, within these bounds.
	aliasFactor                     = 100
	leastAliasBytes, mostAliasBytes = 4 << 20, 64 << 20
	// nodeWeight is what a node counts for, besides its text.
	nodeWeight = 8
)

// aliasBudget counts what aliases add. The documents of a stream share one, so
// that many small ones cannot do what one large one may not.
type aliasBudget struct {
	limit int64
	spent atomic.Int64
}

func newAliasBudget(size int) *aliasBudget {
	return &aliasBudget{limit: min(max(aliasFactor*int64(size), leastAliasBytes), mostAliasBytes)}
}

// spend returns the refusal if that is too much, else "".
func (b *aliasBudget) spend(bytes int) string {
	if b == nil || b.spent.Add(int64(bytes)) <= b.limit {
		return ""
	}
	return fmt.Sprintf("aliases expand past the limit of %d MiB for an input of this size; write the values out", b.limit>>20)
}

var tooDeep = fmt.Sprintf("values are nested past the limit of %d levels; flatten them", maxDepth)
