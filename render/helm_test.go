package render_test

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"keyturn.dev/keyturn/render"
)

const fromHelm4 = "postrenderer.helm.sh/postrender-filename: app/templates/a.yaml"

// keystores returns Secrets of so many KiB that do not compress, each with a reader.
func keystores(annotations string, sizes ...int) string {
	var text strings.Builder
	random := rand.NewChaCha8([32]byte{})
	for i, size := range sizes {
		name, value := fmt.Sprint("store-", i), make([]byte, size<<10)
		_, _ = random.Read(value)
		text.WriteString(annotated(secret(name, "data: {k: "+base64.StdEncoding.EncodeToString(value)+"}"), annotations) + named(mounting(name), name))
	}
	return text.String()
}

func TestCopiesStopBeforeHelmsRecordOverflows(t *testing.T) {
	for name, c := range map[string]struct {
		input string
		left  []string
	}{
		"room for all":                {keystores(fromHelm4, 50, 80, 70), nil},
		"the largest first":           {keystores(fromHelm4, 40, 90, 50, 80, 2), []string{"store-1", "store-3"}},
		"under Helm 3":                {strings.Replace(keystores("", 40, 90, 50, 80), "---\n", "---\n# Source: a.yaml\n", 1), []string{"store-1", "store-3"}},
		"copies that compress away":   {keystores(fromHelm4, slices.Repeat([]int{8}, 42)...), nil},
		"forced":                      {keystores(fromHelm4+`, keyturn.dev/pin: "true"`, 90, 90, 90, 90), nil},
		"not from Helm":               {keystores("", 90, 90, 90, 90), nil},
		"Helm is not to store it":     {keystores(fromHelm4, 90, 90, 90, 90) + configDocument("releaseRecord: false"), nil},
		"Helm could never store this": {keystores(fromHelm4, slices.Repeat([]int{100}, 8)...), nil},
	} {
		output, report := mustRun(t, inApps, c.input)
		var left, followed []string
		for _, s := range report.Secrets {
			if s.Reason == "too-large" {
				left = append(left, s.Name)
			}
		}
		for _, w := range report.Workloads {
			followed = append(followed, w.Follow...)
		}
		if !slices.Equal(left, c.left) || len(followed) != len(left) || len(report.Warnings) != len(left) {
			t.Errorf("%s: left %q, want %q; followed %q, with the warnings %q", name, left, c.left, followed, report.Warnings)
		}
		checkSecondPass(t, inApps, output)
	}
}

func TestHelm4CannotTrimAnOriginal(t *testing.T) {
	for block, want := range map[string]string{
		"|+\n    one\n\n": `k: "one\n\n"`,
		">+\n    one\n\n": `k: "one\n\n"`,
		"|\n    one\t":    `k: "one\t\n"`,
		"|\n    one":      "k: |\n",
	} {
		input := annotated(secret("db", "stringData:\n  k: "+strings.TrimSuffix(block, "\n")), fromHelm4) + mounting("db")
		output, _ := mustRun(t, inApps, input)
		if !strings.Contains(output, want) {
			t.Errorf("%q: want %s in:\n%s", block, want, output)
		}
		checkMeaning(t, []byte(input), []byte(output), "apps", nil)
		checkSecondPass(t, inApps, output)
	}
}

func TestHelm4IsBlamedForAListThatItSplit(t *testing.T) {
	checkRefusal(t, render.Options{}, annotated(secret("db", "  labels: *shared"), fromHelm4),
		`document 1, Secret "db", line 7: bad YAML: an alias has no anchor; Helm 4 splits a List into its items for any post-renderer`)
}
