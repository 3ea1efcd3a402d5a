// Package lazy puts off work that most runs never need, since the filter's
// start-up is most of a small run.
package lazy

import (
	"regexp"
	"sync"
)

// Regexp compiles a pattern when it is first needed.
func Regexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}
