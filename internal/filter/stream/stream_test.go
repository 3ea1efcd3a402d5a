package stream

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func mustRead(t *testing.T, texts ...string) *Stream {
	t.Helper()
	var inputs []Input
	for _, text := range texts {
		inputs = append(inputs, Input{Data: []byte(text)})
	}
	s, err := Read(inputs...)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func mustWrite(t *testing.T, s *Stream) string {
	t.Helper()
	out, err := s.Bytes()
	if err != nil {
		t.Fatal(err)
	}
	return string(out)
}

func TestJoinedFilesReadAsTheyDidApart(t *testing.T) {
	files := []string{`{"kind":"A"} {"kind":"B","key":"\ud83d\udd11\/"}`, "", "\uFEFFkind: C", "# only a comment", "---\nkind: D\n"}
	var want []any
	for _, file := range files {
		documents, err := kubectlReads([]byte(file))
		if err != nil {
			t.Fatal(err)
		}
		want = append(want, documents...)
	}
	out := mustWrite(t, mustRead(t, files...))
	got, err := kubectlReads([]byte(out))
	if diff := cmp.Diff(want, got); err != nil || diff != "" || len(got) != 4 {
		t.Errorf("%v\n%s\n%s", err, diff, out)
	}
}

func TestOnlyCRDsGoUnparsed(t *testing.T) {
	const crd = "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nspec: [not: closed\n"
	if s := mustRead(t, crd); len(s.Objects) != 0 || mustWrite(t, s) != crd {
		t.Error("the CRD was parsed or changed")
	}
	for _, lookalike := range []string{
		"kind: ConfigMap\ndata:\n  crd: |\n    kind: CustomResourceDefinition\n",
		"kind: CustomResourceDefinition\nkind: ConfigMap\n",
		"kind: CustomResourceDefinition\n\"kind\": ConfigMap\n",
	} {
		if s := mustRead(t, lookalike); len(s.Objects) != 1 || s.Objects[0].Kind != "ConfigMap" {
			t.Errorf("took this for a CRD:\n%s", lookalike)
		}
	}
}

func TestErrorsSayWhereAndNeverQuote(t *testing.T) {
	const before = "kind: A\n---\n# Source: c/templates/s.yaml\nkind: Secret\nmetadata:\n  labels:\n    name: other\n  name: db\nstringData:\n  a: b\n"
	const place = `app.yaml, document 2 (c/templates/s.yaml), Secret "db", line 11: `
	for line, want := range map[string]string{
		"  k: *hunter2":            "bad YAML: an alias has no anchor; define the anchor",
		"  k: hunter2: x":          "bad YAML: mapping values are not allowed in this context; check the indentation",
		" k: hunter2":              "bad YAML: did not find expected key; check the indentation",
		"\tk: hunter2":             "bad YAML: found a tab character that violates indentation; indent with spaces",
		"  k: @hunter2":            "bad YAML: found character that cannot start any token; indent with spaces, and quote",
		"  k: \"hunter2":           "bad YAML: found unexpected end of stream; close the quote",
		"  k: \"hunter2\\q\"":      "bad YAML: found unknown escape character; double the backslash",
		"  k: hunter2\xff":         "bad YAML: invalid leading UTF-8 octet; save the file as UTF-8",
		"  k: hunter2\x00":         "bad YAML: control characters are not allowed; save the file as UTF-8",
		"  k: {{ hunter2 }}":       "a key is a list or a mapping; if this is a {{ template }}, render it first",
		"  <<: hunter2":            "<< is given something that is not a mapping",
		"  k: &hunter2 [*hunter2]": "an alias stands inside its own anchor",
	} {
		_, err := Read(Input{"app.yaml", []byte(before + line + "\n  z: c\n")})
		if err == nil || !strings.HasPrefix(err.Error(), place+want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gave: %v", line, err)
		}
	}
}

func TestRefusals(t *testing.T) {
	for text, want := range map[string]string{
		"Error: chart not found\nrun helm repo update": "document 1, line 2: bad YAML",
		"a: 1\nb:\u00a02\nc: 3\n":                      "document 1, line 2: bad YAML: could not find expected ':'; replace the no-break space",
		"```yaml\na: 1\n```\n":                         "document 1, line 1: bad YAML: found character that cannot start any token; take out the Markdown fence",
		"{\"a\": 1}\n{\"b\": \"\\/\",\n}\n":            "document 1, line 3: bad JSON; check the commas",
		"{\"a\": [\n1":                                 "document 1, line 2: bad JSON",
		"{\"a\": \"caf\xe9\"}":                         "document 1, line 1: bad YAML: invalid trailing UTF-8 octet; save the file as UTF-8",
		"just some words":                              "document 1, line 1: this is not a Kubernetes object",
		"---\n---\n- kind: Secret":                     "document 2, line 3: this is not a Kubernetes object",
		"kind: List\nitems:\n- word":                   "document 1, List, line 3: this is not a Kubernetes object",
		"kind: List\nitems: {kind: Secret}":            "document 1, List, line 2: items is not a list",
		"a: 1\r---\rb: 2\r":                            "document 1, line 1: bad YAML: a second document starts without a --- line of its own; end lines with LF or CRLF",
		"\xff\xfea\x00:":                               "the input starts as UTF-16 but is cut short",
	} {
		if _, err := Read(Input{Data: []byte(text)}); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q gave: %v", text, err)
		}
	}
}

func TestNestingLimit(t *testing.T) {
	nested := func(key string, levels int) []byte {
		return []byte("{" + key + ": " + strings.Repeat("[", levels-1) + strings.Repeat("]", levels-1) + "}")
	}
	for _, key := range []string{"yaml", `"json"`} {
		if _, err := Read(Input{Data: nested(key, maxDepth)}); err != nil {
			t.Errorf("%s at the limit: %v", key, err)
		}
		for _, levels := range []int{maxDepth + 1, 50000} {
			if _, err := Read(Input{Data: nested(key, levels)}); err == nil || !strings.Contains(err.Error(), "limit of 200 levels") {
				t.Errorf("%s at %d levels: %v", key, levels, err)
			}
		}
	}
	half := func(inner string) string { return strings.Repeat("[", 150) + inner + strings.Repeat("]", 150) }
	if _, err := Read(Input{Data: []byte("a: &a " + half("") + "\nb: " + half("*a"))}); err == nil || !strings.Contains(err.Error(), "limit of 200 levels") {
		t.Errorf("nesting through an alias: %v", err)
	}
}
