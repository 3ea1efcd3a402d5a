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

// withSources gives each of the first documents a "# Source:".
func withSources(input string, paths ...string) string {
	documents := strings.SplitAfter(input, "---\n")
	for i, path := range paths {
		documents[i] += "# Source: " + path + "\n"
	}
	return strings.Join(documents, "")
}

func TestCopiesStopBeforeHelmsRecordOverflows(t *testing.T) {
	// Its copy is in base64, and so does not compress away.
	key := make([]byte, 3<<10)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(key)
	smallText := secret("key", "stringData: {k: "+base64.StdEncoding.EncodeToString(key)+"}") + mounting("key")
	four := keystores("", 90, 90, 90, 90)
	for name, c := range map[string]struct {
		input string
		left  []string
	}{
		"room for all":                {keystores(fromHelm4, 50, 80, 70), nil},
		"the largest first":           {keystores(fromHelm4, 40, 90, 50, 80, 2), []string{"store-1", "store-3"}},
		"under Helm 3":                {withSources(keystores("", 40, 90, 50, 80), "a/templates/a.yaml", "a/charts/b/templates/b.yaml"), []string{"store-1", "store-3"}},
		"copies that compress away":   {keystores(fromHelm4, slices.Repeat([]int{8}, 42)...), nil},
		"forced":                      {keystores(fromHelm4+`, keyturn.dev/pin: "true"`, 90, 90, 90, 90), nil},
		"not from Helm":               {four, nil},
		"a chart in a kustomization":  {four + resource("v1", "Service", "name: a, labels: {app.kubernetes.io/managed-by: Helm}", "spec: {}"), nil},
		"several releases":            {withSources(four, "a/templates/a.yaml", "b/templates/b.yaml"), nil},
		"stated":                      {keystores("", 40, 90, 50, 80) + configDocument("releaseRecord: true"), []string{"store-1", "store-3"}},
		"small ones stay":             {keystores(fromHelm4, 90, 90, 90, 90, 90) + smallText, []string{"store-0", "store-1", "store-2", "store-3", "store-4"}},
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
		if name != "stated" { // the first pass consumes the Config
			checkSecondPass(t, inApps, output)
		}
	}
}

// Helm stores a chart's files in base64, where text takes more room than in the manifests.
func TestTextCountsAsHelmStoresIt(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	words := make([]string, 300)
	for i := range words {
		words[i] = fmt.Sprintf("%x", random.Uint64()>>random.IntN(40))
	}
	var input strings.Builder
	for i := range 10 {
		name, text := fmt.Sprint("board-", i), []byte("x")
		for len(text) < 100<<10 {
			text = fmt.Append(text, " ", words[random.IntN(len(words))])
		}
		input.WriteString(resource("v1", "ConfigMap", "name: "+name+", annotations: {"+fromHelm4+"}", "data: {k: "+string(text)+"}") +
			named(deployment("volumes: [{configMap: {name: "+name+"}}]"), name))
	}
	_, report := mustRun(t, render.Options{Config: render.Config{Namespace: "apps", ConfigMaps: new(true)}}, input.String())
	if left := len(report.Warnings); left == 0 || left == len(report.Secrets) {
		t.Errorf("%d of %d are left alone; want some, and not all", left, len(report.Secrets))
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
