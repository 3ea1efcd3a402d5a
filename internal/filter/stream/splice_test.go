package stream

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// In an edit, "a.b=c" sets a field, "a.b=" removes it, and "+" adds an object after the first.
var spliceCases = []struct{ name, in, edits, want string }{
	{"plain", "a:   db   # why\nb: 0440\n", "a=db-1", "a:   db-1   # why\nb: 0440\n"},
	{"single quotes", "a: 'it''s'\n", "a=db-1", "a: 'db-1'\n"},
	{"double quotes with an escape", "a: \"d\\x62\\\"\" # c\n", "a=db-1", "a: \"db-1\" # c\n"},
	{"block scalar", "a: >- # c\n  db\nb: 1\n", "a=db-1", "a: >- # c\n  db-1\nb: 1\n"},
	{"tag", "a: !!str db\n", "a=db-1", "a: !!str db-1\n"},
	{"text that looks like a number", "a: db\n", "a=1234567e89", "a: \"1234567e89\"\n"},
	{"after wide characters", "{é🔑: ü, a: db}\n", "a=x", "{é🔑: ü, a: x}\n"},
	{"after a line separator", "b: \"x\u2028 y\"\na: db\n", "a=x", "b: \"x\u2028 y\"\na: x\n"},
	{"no final line break", "b: 1\na: db", "a=x m.k=v", "b: 1\na: x\nm:\n  k: v"},
	{"CRLF", "m:\r\n  b: 1\r\n", "m.k=v +", "m:\r\n  b: 1\r\n  k: v\r\n---\r\nkind: New\r\n"},
	{"CRLF twice over", "b: |\r\r\n  x\r\r\n  y\r\r\na: db\r\r\n", "a=x", "b: |\r\r\n  x\r\r\n  y\r\r\na: x\r\r\n"},
	{"the last duplicate", "a: db\na: db\n", "a=x", "a: db\na: x\n"},
	{"an alias of a scalar", "b: &n db\na: *n\n", "a=x", "b: &n db\na: x\n"},
	{"an anchor and all its aliases", "a: &r {k: db}\nb: *r\n", "a.k=x b.k=x", "a: &r {k: x}\nb: *r\n"},
	{"an anchor alone", "# top\na: &n db # c\nb:    *n\nc: yes\n", "a=x", "# top\na: x # c\nb: db\nc: yes\n"},
	{"through an alias", "a: &r\n    k: db\n    j: 0440\nb: *r\n", "b.k=x", "a:\n  k: db\n  j: 0440\nb:\n  k: x\n  j: 0440\n"},
	{"through a merge", "a: &r {k: db}\nb:\n  <<: *r\n  j: 1e3\n", "b.k=x", "a: {k: db}\nb:\n  k: x\n  j: 1e3\n"},
	{"beside a merge", "a: &r {k: db}\nb:\n  <<: *r\n", "b.j=x", "a: &r {k: db}\nb:\n  <<: *r\n  j: x\n"},
	{"add after a list", "m:\n  l:\n  - 1\n  # c\n\nz: 1\n", "m.k=v", "m:\n  l:\n  - 1\n  k: v\n  # c\n\nz: 1\n"},
	{"add after a block with a comment sign", "m:\n  t: |\n    # text\nz: 1\n", "m.k=v", "m:\n  t: |\n    # text\n  k: v\nz: 1\n"},
	{"add before kept line breaks", "m:\n  t: |+\n    x\n\nz: 1\n", "m.k=v", "m:\n  k: v\n  t: |+\n    x\n\nz: 1\n"},
	{"add at two depths", "m:\n  a:\n    b: 1\n", "m.k=v m.a.j=w", "m:\n  a:\n    b: 1\n    j: w\n  k: v\n"},
	{"add with the document's step", "metadata:\n    name: x\n", "metadata.a.k=v", "metadata:\n    name: x\n    a:\n        k: v\n"},
	{"add to an empty null", "m: # c\nz: 1\n", "m.k=v", "m: # c\n  k: v\nz: 1\n"},
	{"add to a spelled null", "m:\n    null\nz: ~\n", "m.k=v z.k=v", "m:\n  k: v\nz:\n  k: v\n"},
	{"add to empty braces", "m: {}\n", "m.k=a,b", "m: {k: \"a,b\"}\n"},
	{"add in braces", "m: {a: 1, b: null}\n", "m.k=v m.b.j=w", "m: {k: v, a: 1, b: {j: w}}\n"},
	{"add to JSON", "{\n\t\"m\": {\n\t\t\"a\": \"\\/\"\n\t}\n}\n", "m.k.j=v",
		"{\n\t\"m\": {\n\t\t\"k\": {\n\t\t\t\"j\": \"v\"\n\t\t},\n\t\t\"a\": \"\\/\"\n\t}\n}\n"},
	{"remove", "m:\n  a:\n    k: v\n  b: 1\n", "m.a.k=", "m:\n  b: 1\n"},
	{"remove in braces", "m: {a: 1, b: 2, c: [3]}\n", "m.a= m.c=", "m: {b: 2}\n"},
	{"remove both duplicates", "m:\n  a: 1\n  b: 2\n  a: 3\n", "m.a=", "m:\n  b: 2\n"},
	{"new document before the end marker", "a: 1\n...\n---\nb: 2\n", "+", "a: 1\n---\nkind: New\n...\n---\nb: 2\n"},
	{"new document keeps the source", "---\n# Source: c/t.yaml\na: 1", "+", "---\n# Source: c/t.yaml\na: 1\n---\n# Source: c/t.yaml\nkind: New\n"},
	{"new JSON document", `{"a":1}{"b":2}`, "+", "{\"a\":1}\n{\"kind\": \"New\"}\n{\"b\":2}"},
	{"new item", "kind: List\nitems:\n  - a: 1\n  - b: 2\n", "+", "kind: List\nitems:\n  - a: 1\n  - kind: New\n  - b: 2\n"},
	{"new item in JSON", `{"kind":"List","items":[{"a":[1]},{}]}`, "+", `{"kind":"List","items":[{"a":[1]}, {"kind": "New"},{}]}`},
}

func TestSplice(t *testing.T) {
	for _, c := range spliceCases {
		t.Run(c.name, func(t *testing.T) {
			s := mustRead(t, c.in)
			for edit := range strings.FieldsSeq(c.edits) {
				path, value, _ := strings.Cut(edit, "=")
				switch field := s.Objects[0].Get(strings.Split(path, ".")...); {
				case edit == "+":
					s.Objects[0].InsertAfter(Mapping(With("kind", String("New"))))
				case value == "":
					field.Remove()
				default:
					if err := field.Set(String(value)); err != nil {
						t.Fatal(err)
					}
				}
			}
			if diff := cmp.Diff(c.want, mustWrite(t, s)); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestSetRefusesAParentThatIsNoMapping(t *testing.T) {
	s := mustRead(t, "kind: Secret\nmetadata:\n  name: db\n  annotations: [a]\n")
	err := s.Objects[0].AnnotationField("k").Set(String("v"))
	const want = `document 1, Secret "db", line 4: metadata.annotations is not a mapping; write it as key: value lines, or leave it out`
	if err == nil || err.Error() != want {
		t.Errorf("got %v", err)
	}
}
