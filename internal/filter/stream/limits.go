package stream

import (
	"fmt"
	"strings"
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

// Memory goes by the number of values and documents more than by bytes.
const (
	maxDocuments = 1_000_000
	// maxSeparators is for one document, all of which the parser holds at once.
	maxSeparators = 2_000_000
	// A stream may have a separator for every bytesPerSeparator, or leastSeparators in all.
	bytesPerSeparator, leastSeparators = 4, 4_000_000
)

// separators are the signs of which each entry of a list or a mapping needs one.
var separators = []string{",", ":", "[", "{", "?", "- ", "-\t", "-\n", "-\r", "-\u0085", "-\u2028", "-\u2029"}

// checkCounts refuses, without parsing it, a stream of size bytes that would not fit in memory.
func checkCounts(documents []*document, size int) error {
	if size <= maxSeparators {
		return nil
	}
	const advice = " separators (commas, colons, dashes and brackets); split it"
	total, limit := 0, max(size/bytesPerSeparator, leastSeparators)
	for _, d := range documents {
		// A short document cannot matter unless the stream is long enough to.
		if len(d.body) <= maxSeparators && size <= leastSeparators || isCRD(d.body) {
			continue
		}
		count := 0
		for _, separator := range separators {
			count += strings.Count(d.body, separator)
		}
		if total += count; count > maxSeparators {
			return d.refuse(fmt.Sprint("the document is past the limit of ", maxSeparators, advice))
		} else if total > limit {
			return d.refuse(fmt.Sprint("for its size, the input is past the limit of ", limit, advice))
		}
	}
	return nil
}

func (d *document) refuse(problem string) error {
	return &Error{Place: Place{File: d.file, Document: d.number, Line: d.line}, Problem: problem}
}

var errTooManyDocuments = fmt.Errorf("the input is past the limit of %d documents; split it", maxDocuments)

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
