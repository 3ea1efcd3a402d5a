package inventory

import (
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"

	"keyturn.dev/keyturn/internal/shared/marks"
)

const (
	// maxSources bounds the objects that write one Secret. It also bounds the tests
	// for one: the sources of its name that write to other namespaces, and their patterns.
	maxSources = 1000
	// maxPatternSize bounds all different patterns together, with their repeats written out.
	maxPatternSize = 20000
)

// reachTester turns reaches into tests, within the limits.
type reachTester struct {
	reaches map[marks.Name]int
	// compiled has nil for a pattern that does not compile, and so matches nothing.
	compiled map[string]*regexp.Regexp
	size     int
}

func newReachTester() *reachTester {
	return &reachTester{reaches: map[marks.Name]int{}, compiled: map[string]*regexp.Regexp{}}
}

func (t *reachTester) testFor(c claim) (func(namespace string) bool, error) {
	name := c.id.Local()
	if t.reaches[name] += max(len(c.reach.patterns), 1); t.reaches[name] > maxSources {
		return nil, c.Errorf("the sources and patterns that write one %s's name to other namespaces are past the limit of %d; "+
			"split the input, or use fewer and wider patterns", c.id.Kind, maxSources)
	}
	var patterns []*regexp.Regexp
	for _, text := range c.reach.patterns {
		if !t.compile(text) {
			return nil, c.AnnotationField(replicateTo).Errorf("the patterns in %s are past the limit of %d characters, "+
				"with their repeats written out; use fewer and simpler ones", replicateTo, maxPatternSize)
		}
		if pattern := t.compiled[text]; pattern != nil {
			patterns = append(patterns, pattern)
		}
	}
	return func(namespace string) bool {
		return c.reach.test(namespace) || slices.ContainsFunc(patterns, func(p *regexp.Regexp) bool { return p.MatchString(namespace) })
	}, nil
}

// compile returns false past the limit. A pattern must match a whole name.
func (t *reachTester) compile(text string) bool {
	if _, known := t.compiled[text]; known {
		return true
	}
	if t.size+len(text) > maxPatternSize {
		return false
	}
	whole, size := fmt.Sprintf("^%s$", text), len(text)
	if tree, err := syntax.Parse(whole, syntax.Perl); err == nil {
		size = max(size, writtenOut(tree))
	}
	if t.size += size; t.size > maxPatternSize {
		return false
	}
	t.compiled[text], _ = regexp.Compile(whole)
	return true
}

// writtenOut counts a{3} as aaa, as the compiler does.
func writtenOut(tree *syntax.Regexp) int {
	size := 1
	if tree.Op == syntax.OpLiteral {
		size = len(tree.Rune)
	}
	for _, sub := range tree.Sub {
		size += writtenOut(sub) * max(tree.Min, tree.Max, 1)
	}
	return size
}
