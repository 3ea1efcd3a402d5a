package patches

import (
	"strings"
	"unicode"

	"keyturn.dev/keyturn/internal/filter/stream"
)

// keepEndings quotes the values of an original that end in blank lines. After a
// post-renderer, Helm 4 trims or pads the end of each document, by its version and
// by the document's place in its file. That would change a block scalar that closes
// the original, which would then differ from its copy.
func keepEndings(original *stream.Object) {
	if original.Annotation(stream.HelmFilename) == "" {
		return
	}
	for _, section := range []string{"data", "stringData"} {
		var last *stream.Field
		for _, value := range original.Get(section).Entries() {
			last = value
		}
		if last == nil {
			continue
		}
		text := strings.TrimSuffix(last.Text(), "\n")
		if last.Text() == "\n" || strings.TrimRightFunc(text, unicode.IsSpace) != text {
			last.QuoteBlock()
		}
	}
}
