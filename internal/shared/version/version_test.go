package version

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"testing"
)

var update = flag.Bool("update", false, "copy VERSION into the files that Helm reads")

// Helm and krew want a semantic version, and an image's tag cannot hold a "+".
var wellFormed = regexp.MustCompile(`^(0|[1-9]\d*)(\.(0|[1-9]\d*)){2}(-[0-9A-Za-z-]+(\.[0-9A-Za-z-]+)*)?$`)

func TestHelmsFilesHaveTheVersion(t *testing.T) {
	if !wellFormed.MatchString(number()) {
		t.Fatalf("internal/shared/version/VERSION holds %q; write one such as 1.2.3 or 1.2.3-rc.1", number())
	}
	for _, field := range []struct{ file, key, format string }{
		{"plugin.yaml", "version", "%s"},
		{"deploy/keyturn-controller/Chart.yaml", "version", "%s"},
		{"deploy/keyturn-controller/Chart.yaml", "appVersion", "%q"},
	} {
		path := filepath.Join("..", "..", "..", field.file)
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		line := regexp.MustCompile(`(?m)^` + field.key + `:[^\r\n]*`)
		got, want := string(line.Find(text)), field.key+": "+fmt.Sprintf(field.format, number())
		switch {
		case got == want:
		case got == "":
			t.Errorf("%s has no %s; add the line %s", field.file, field.key, want)
		case !*update:
			t.Errorf("%s has %s, but internal/shared/version/VERSION holds %s; run make version", field.file, got, number())
		default:
			if err := os.WriteFile(path, line.ReplaceAllLiteral(text, []byte(want)), 0o644); err != nil {
				t.Fatal(err)
			}
		}
	}
}

func TestCommit(t *testing.T) {
	revision := debug.BuildSetting{Key: "vcs.revision", Value: "0123456789abcdef0123456789abcdef01234567"}
	for want, settings := range map[string][]debug.BuildSetting{
		"":                    {{Key: "GOOS", Value: "linux"}, {Key: "vcs.modified", Value: "true"}},
		"+42":                 {{Key: "vcs.revision", Value: "42"}},
		"+0123456789ab":       {revision, {Key: "vcs.modified", Value: "false"}},
		"+0123456789ab.dirty": {revision, {Key: "vcs.modified", Value: "true"}},
	} {
		if got := commit(settings); got != want {
			t.Errorf("%v gives %q, want %q", settings, got, want)
		}
	}
}
