package patches_test

import (
	"bytes"
	"path/filepath"
	"strings"
	"testing"

	"keyturn.dev/keyturn/internal/testkit"
	"keyturn.dev/keyturn/render"
)

// FuzzSecondPass checks that the filter never panics, and that the patches find
// nothing to change in their own output.
func FuzzSecondPass(f *testing.F) {
	files, _ := filepath.Glob("../testdata/golden/*/*/input.*")
	for _, file := range files {
		f.Add(testkit.Read(f, file))
	}
	opts := render.Options{HashKey: []byte("pepper"), Config: render.Config{ConfigMaps: new(true)}}
	f.Fuzz(func(t *testing.T, input string) {
		first, _, err := render.Run(opts, render.Input{Data: []byte(input)})
		// A Config in the stream is consumed, so a second pass would run under another.
		if err != nil || strings.Contains(input, "keyturn.dev/v1") {
			return
		}
		if second, _, err := render.Run(opts, render.Input{Data: first}); err != nil || !bytes.Equal(first, second) {
			t.Fatalf("%v\nfirst:\n%s\nsecond:\n%s", err, first, second)
		}
	})
}
