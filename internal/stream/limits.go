package stream

import "fmt"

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
	// Aliases may add aliasFactor times a document's size, within these bounds.
	aliasFactor                     = 100
	leastAliasBytes, mostAliasBytes = 256 << 10, 64 << 20
	// nodeWeight is what a node counts for, besides its text.
	nodeWeight = 8
)

var tooDeep = fmt.Sprintf("values are nested past the limit of %d levels; flatten them", maxDepth)
