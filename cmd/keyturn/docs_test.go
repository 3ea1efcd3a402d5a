package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"keyturn.dev/keyturn/internal/filter/inventory"
	"keyturn.dev/keyturn/internal/filter/plan"
	"keyturn.dev/keyturn/internal/testkit"
)

// checkGenerated keeps the part of a page between its markers current.
func checkGenerated(t *testing.T, page, name, table string) {
	path, start := "../../docs/"+page, "<!-- generated: "+name+" -->\n"
	before, rest, _ := strings.Cut(testkit.Read(t, path), start)
	_, after, found := strings.Cut(rest, "<!-- end -->")
	if !found {
		t.Fatalf("%s has no generated part for %s", page, name)
	}
	testkit.Golden(t, path, before+start+table+"<!-- end -->"+after)
}

var asText = strings.NewReplacer("<", `\<`, "*", `\*`, "\n", " ")

func TestDocsListTheReasons(t *testing.T) {
	mark := map[bool]string{true: "yes"}
	table := "| reason | when | stamped | followed | warns | forcible |\n|---|---|---|---|---|---|\n"
	for _, r := range plan.Reasons {
		table += fmt.Sprintf("| `%s` | %s | %s | %s | %s | %s |\n", r.Name, r.When, mark[r.Stamps], mark[r.Follows], mark[r.Warns], mark[r.Forcible])
	}
	checkGenerated(t, "pinning.md", "reasons", table)
}

func TestDocsListTheWriters(t *testing.T) {
	table := "| writer | its Secrets are known by |\n|---|---|\n"
	for _, w := range inventory.Writers {
		table += fmt.Sprintf("| %s | %s |\n", w.Tool, strings.Join(w.Signs(), "<br>"))
	}
	checkGenerated(t, "pinning.md", "writers", table)
}

func TestDocsListTheFlags(t *testing.T) {
	table := "| flag | |\n|---|---|\n"
	newRootCommand().PersistentFlags().VisitAll(func(f *pflag.Flag) {
		value, usage := pflag.UnquoteUsage(f)
		name := strings.TrimSpace("--" + f.Name + " " + value)
		if f.Shorthand != "" {
			name = "-" + f.Shorthand + ", " + name
		}
		if f.Value.Type() == "string" && f.DefValue != "" {
			usage += " (default: " + f.DefValue + ")"
		}
		table += fmt.Sprintf("| `%s` | %s |\n", name, asText.Replace(usage))
	})
	checkGenerated(t, "reference.md", "flags", table)
}

type schema struct {
	Type, Description string
	Properties        map[string]*schema
	Items             *schema
}

func (s *schema) rows(prefix string) string {
	if s.Items != nil {
		return s.Items.rows(strings.TrimSuffix(prefix, ".") + "[].")
	}
	rows := ""
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		if field := s.Properties[name]; field.Description != "" {
			rows += fmt.Sprintf("| `%s` | %s | %s |\n", prefix+name, field.Type, asText.Replace(field.Description)) + field.rows(prefix+name+".")
		}
	}
	return rows
}

func TestDocsListTheConfig(t *testing.T) {
	var config schema
	if err := json.Unmarshal([]byte(testkit.Read(t, "../../docs/config.schema.json")), &config); err != nil {
		t.Fatal(err)
	}
	checkGenerated(t, "reference.md", "config", "| field | type | |\n|---|---|---|\n"+config.rows(""))
}

func TestLinksInTheDocsLeadSomewhere(t *testing.T) {
	pages, _ := filepath.Glob("../../docs/*.md")
	link, notInAnchor := regexp.MustCompile(`\]\(([^):#]*)(#[^)]+)?\)`), regexp.MustCompile(`[^\w\n #-]`)
	for _, page := range append(pages, "../../README.md") {
		for _, match := range link.FindAllStringSubmatch(testkit.Read(t, page), -1) {
			target := page
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			text, err := os.ReadFile(target)
			headings := strings.ReplaceAll(strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(string(text)), ""), "# ", "#"), " ", "-")
			if err != nil || !strings.Contains(headings, match[2]+"\n") {
				t.Errorf("%s links to %s%s", page, match[1], match[2])
			}
		}
	}
}
