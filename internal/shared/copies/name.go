package copies

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
)

const (
	// SuffixDigits is the length of a suffix, in hexadecimal digits.
	SuffixDigits = 10
	// MaxStem leaves room for "-" and the suffix in a name of 253 characters.
	MaxStem = 242
)

// SuffixPattern is a regular expression for a suffix.
var SuffixPattern = fmt.Sprintf("[0-9a-f]{%d}", SuffixDigits)

// Name joins an original's name and a suffix. A name over MaxStem is cut.
func Name(original, suffix string) string {
	if len(original) > MaxStem {
		original = strings.TrimRight(original[:MaxStem], ".-")
	}
	return original + "-" + suffix
}

// IsSuffix reports whether text has the form of a suffix.
func IsSuffix(text string) bool {
	return len(text) == SuffixDigits && strings.Trim(text, "0123456789abcdef") == ""
}

// Split is the inverse of Name. Any object's name may have that form by chance,
// so it does not prove that the object is a copy.
func Split(name string) (stem, suffix string, ok bool) {
	at := len(name) - SuffixDigits - 1
	if at < 1 || name[at] != '-' || !IsSuffix(name[at+1:]) {
		return "", "", false
	}
	return name[:at], name[at+1:], true
}

var namePattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[a-z0-9][a-z0-9.-]*-` + SuffixPattern + `([.-][a-z0-9.-]*)?$`)
})

// CouldBeName reports whether text could be a copy's name, also after a later step
// such as kustomize's nameSuffix has added to it.
func CouldBeName(text string) bool { return namePattern().MatchString(text) }
