package main

import (
	"bytes"
	"encoding/base64"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"keyturn.dev/keyturn/internal/testkit"
)

const marker = "Zq9plantedMarker"

// planted is what each value becomes. The third and later ones break the Secret,
// so that errors are searched too.
var planted = []func(field string) string{
	func(field string) string { return encodedFor(field, marker+"-one") },
	func(field string) string { return encodedFor(field, "x"+marker+"-two ${VARIABLE}") },
	func(string) string { return `"` + marker + ` is not base64"` },
	func(string) string { return "[" + marker + "]" },
	func(string) string { return "*" + marker },
	func(string) string { return marker + ": : [" },
	func(string) string { return "!!int " + marker },
}

func encodedFor(field, value string) string {
	if field == "data" {
		value = base64.StdEncoding.EncodeToString([]byte(value))
	}
	return `"` + value + `"`
}

// plant rewrites every value of every Secret in a stream.
func plant(t *testing.T, text string, value func(field string) string) (result string, count int) {
	documents := regexp.MustCompile(`(?m)^---\n`).Split(text, -1)
	for i, document := range documents {
		var secret map[string]any
		if !strings.Contains(document, "\nkind: Secret\n") || yaml.Unmarshal([]byte(document), &secret) != nil {
			continue
		}
		for _, field := range []string{"data", "stringData"} {
			values, _ := secret[field].(map[string]any)
			for key := range values {
				values[key] = "PLANT-" + field
				count++
			}
		}
		encoded, err := yaml.Marshal(secret)
		if err != nil {
			t.Fatal(err)
		}
		documents[i] = strings.NewReplacer("PLANT-data", value("data"), "PLANT-stringData", value("stringData")).Replace(string(encoded))
	}
	return strings.Join(documents, "---\n"), count
}

// spellings returns the marker, and what its base64 holds at each alignment.
func spellings() []string {
	found := []string{marker}
	for offset := range 3 {
		encoded := base64.RawStdEncoding.EncodeToString([]byte(strings.Repeat(" ", offset) + marker))
		found = append(found, encoded[4:len(encoded)-2])
	}
	return found
}

// shown returns all that a command shows: its output, its warnings and its error.
func shown(args ...string) string {
	var out bytes.Buffer
	root := newRootCommand()
	root.SetArgs(append(args, "--no-hash-key"))
	root.SetOut(&out)
	root.SetErr(&out)
	if err := root.Execute(); err != nil {
		out.WriteString(err.Error())
	}
	return out.String()
}

func checkSecrecy(t *testing.T, input string) {
	var files []string
	for _, value := range planted {
		text, count := plant(t, input, value)
		if count == 0 {
			return
		}
		files = append(files, filepath.Join(t.TempDir(), "render.yaml"))
		if err := os.WriteFile(files[len(files)-1], []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if filtered := shown(files[0]); !strings.Contains(filtered, marker) && !strings.Contains(filtered, spellings()[1]) {
		t.Fatal("the search misses the marker even in the filter's output")
	}
	commands := [][]string{
		{"explain", "-o", "json", files[1]}, {"explain", "-o", "mermaid", files[1]}, {"explain", "--strict", files[1]},
		{"diff", "-o", "json", files[0], files[1]}, {"diff", "-o", "markdown", "--adopt", files[0], files[1]},
	}
	for _, file := range files {
		commands = append(commands, []string{"explain", file}, []string{"diff", files[0], file})
	}
	for _, command := range commands {
		text := shown(append(command, "-n", "apps")...)
		for _, spelling := range spellings() {
			if text == "" || strings.Contains(text, spelling) {
				t.Fatalf("%q shows:\n%s", command, text)
			}
		}
	}
}

func TestGoldenCasesShowNoValue(t *testing.T) {
	files, err := filepath.Glob("../../testdata/golden/[cr]*/*/input.yaml")
	if err != nil || len(files) < 30 {
		t.Fatalf("%d golden cases: %v", len(files), err)
	}
	for _, file := range files {
		t.Run(filepath.Base(filepath.Dir(file)), func(t *testing.T) { checkSecrecy(t, testkit.Read(t, file)) })
	}
}

func TestCorpusShowsNoValue(t *testing.T) {
	for _, name := range []string{"goharbor-harbor--tls", "bitnami-mongodb--tls", "bitnami-mastodon", "metallb-metallb", "open-telemetry-opentelemetry-operator--nocerts"} {
		t.Run(name, func(t *testing.T) { checkSecrecy(t, testkit.Read(t, testkit.Corpus(t, name+".yaml"))) })
	}
}
