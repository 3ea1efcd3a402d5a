package stream

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func seedTexts(t testing.TB) [][]byte {
	files, err := filepath.Glob("../../../testdata/golden/input/*/input.*")
	if err != nil || len(files) == 0 {
		t.Fatalf("no golden inputs: %v", err)
	}
	var texts [][]byte
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		texts = append(texts, text)
	}
	for _, c := range spliceCases {
		texts = append(texts, []byte(c.in))
	}
	return texts
}

// comparableStream reads text both ways. It returns nil where this package
// refuses the text, or there is nothing to compare with.
func comparableStream(t *testing.T, text []byte) (*Stream, []any) {
	s, err := Read(Input{Data: text})
	if err != nil {
		if strings.Contains(err.Error(), "\n") {
			t.Fatalf("the error has several lines: %v", err)
		}
		return nil, nil
	}
	want, err := kubectlReads(text)
	if err != nil {
		return nil, nil
	}
	for i, d := range s.documents {
		// kubectl drops what follows "..." without a "---".
		follows := i > 0 && d.head == "" && !d.concatenated && !isBlank(d.body)
		// Helm always takes these for markers, and kubectl only after content.
		isOddMarker := strings.HasPrefix(d.head, "---#") || strings.HasSuffix(d.head, byteOrderMark)
		// Each layer of kubectl drops a byte order mark of its own.
		if follows || strings.HasPrefix(d.body, byteOrderMark) || (isOddMarker && (i == 0 || s.documents[i-1].body == "")) || isCRD(d.body) || (d.root != nil && hasOddKeys(d.root)) {
			return nil, nil
		}
	}
	return s, want
}

func (s *Stream) roots() []*Field {
	var roots []*Field
	for _, d := range s.documents {
		if d.root != nil {
			roots = append(roots, &Field{node: d.root, document: d})
		}
	}
	return roots
}

// FuzzSplit checks that splitting loses no byte, and finds what kubectl finds.
func FuzzSplit(f *testing.F) {
	for _, text := range seedTexts(f) {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		var joined strings.Builder
		for _, d := range split("", string(text), false) {
			if d.whole != d.mark+d.head+d.body+d.tail {
				t.Fatalf("the parts do not add up to %q", d.whole)
			}
			joined.WriteString(d.whole)
		}
		if joined.String() != string(text) {
			t.Fatalf("the documents add up to %q", joined.String())
		}
		s, want := comparableStream(t, text)
		if s == nil {
			return
		}
		var got []any
		for _, root := range s.roots() {
			got = append(got, valueOf(root))
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Fatalf("-kubectl +stream:\n%s", diff)
		}
	})
}

// FuzzSplice checks that the output means the input plus the edits.
func FuzzSplice(f *testing.F) {
	for i, text := range seedTexts(f) {
		f.Add(text, uint64(i))
	}
	f.Fuzz(func(t *testing.T, text []byte, seed uint64) { checkRandomEdits(t, text, seed) })
}

func TestRandomEdits(t *testing.T) {
	checked := 0
	for _, text := range seedTexts(t) {
		for seed := range uint64(20) {
			if checkRandomEdits(t, text, seed) {
				checked++
			}
		}
	}
	if checked < 500 {
		t.Errorf("only %d runs had anything to compare", checked)
	}
}

func checkRandomEdits(t *testing.T, text []byte, seed uint64) (checked bool) {
	s, documents := comparableStream(t, text)
	if s == nil {
		return false
	}
	e := randomEditor{t: t, Rand: rand.New(rand.NewPCG(seed, 0))}
	var want []any
	for i, root := range s.roots() {
		want = append(want, e.edit(root, documents[i]))
		if e.IntN(3) == 0 {
			node, value := e.newObject()
			newObject(root.document, root).InsertAfter(node)
			want = append(want, value)
		}
	}
	out, err := s.Bytes()
	if err != nil {
		t.Fatalf("seed %d: %v\n%s", seed, err, text)
	}
	got, err := kubectlReads(out)
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Fatalf("seed %d: %v, -want +got:\n%s\ninput:\n%s\noutput:\n%s", seed, err, diff, text, out)
	}
	again, err := Read(Input{Data: out})
	if err != nil {
		t.Fatalf("seed %d: the output does not read back: %v\n%s", seed, err, out)
	}
	if second, err := again.Bytes(); err != nil || !bytes.Equal(second, out) {
		t.Fatalf("seed %d: a second pass gave %v\n%s", seed, err, second)
	}
	return true
}

// randomEditor makes each edit twice: in a document, and in kubectl's reading of it.
type randomEditor struct {
	*rand.Rand
	t *testing.T
}

var awkwardTexts = []string{
	"db-cefc053500", "1234567e89", "yes", "", "a,b", "it's", `"quoted" \`, "two\nlines\n", " lead\ntrail ", "a: b # c",
	"---\n...\n", "naïve 🔑", "\u2028\x00\x7f", "0440", "~", "2160h", "<<", "tab\there\n\nend",
}

func (e randomEditor) text() string { return awkwardTexts[e.IntN(len(awkwardTexts))] }

func (e randomEditor) newObject() (*Node, any) {
	key, value := e.text(), e.text()
	return Mapping(With("kind", String("New")), With("data", Mapping(With(key, String(value))))),
		map[string]any{"kind": "New", "data": map[string]any{key: value}}
}

func (e randomEditor) set(f *Field) string {
	text := e.text()
	if err := f.Set(String(text)); err != nil {
		e.t.Fatal(err)
	}
	return text
}

func (e randomEditor) edit(f *Field, value any) any {
	switch {
	case f.IsMapping():
		return e.editMapping(f, value.(map[string]any))
	case f.IsList():
		return e.editList(f, value.([]any))
	case e.IntN(8) > 0:
		return value
	case f.IsNull() && e.IntN(2) == 0:
		return map[string]any{"new": e.set(f.Get("new"))}
	}
	return e.set(f)
}

func (e randomEditor) editMapping(f *Field, entries map[string]any) any {
	for key, child := range f.Entries() {
		if len(entries) > 1 && e.IntN(20) == 0 {
			child.Remove()
			delete(entries, key)
		} else {
			entries[key] = e.edit(child, entries[key])
		}
	}
	if key := fmt.Sprint("added", e.IntN(10)); e.IntN(5) == 0 && f.Get(key).node == nil {
		entries[key] = map[string]any{"below": e.set(f.Get(key, "below"))}
	}
	return entries
}

func (e randomEditor) editList(f *Field, items []any) any {
	edited := []any{}
	for i, item := range f.Items() {
		if e.IntN(20) == 0 {
			item.Remove()
		} else {
			edited = append(edited, e.edit(item, items[i]))
		}
		if e.IntN(10) == 0 {
			node, value := e.newObject()
			(&Object{Field: item}).InsertAfter(node)
			edited = append(edited, value)
		}
	}
	return edited
}
