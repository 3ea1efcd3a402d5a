package render_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"keyturn.dev/keyturn/render"
)

// This file judges the filter's output with kubectl's decoder, and with none of
// the filter's own code.

type object = *unstructured.Unstructured

func readObjects(t testing.TB, text []byte) []object {
	t.Helper()
	utf8 := transform.NewReader(bytes.NewReader(text), unicode.BOMOverride(unicode.UTF8.NewDecoder()))
	decoder := utilyaml.NewYAMLOrJSONDecoder(utf8, 4096)
	var objects []object
	for {
		var content map[string]any
		if err := decoder.Decode(&content); errors.Is(err, io.EOF) {
			return objects
		} else if err != nil {
			t.Fatalf("kubectl cannot read this: %v\n%s", err, text)
		}
		if content != nil {
			objects = append(objects, unwrap(&unstructured.Unstructured{Object: content})...)
		}
	}
}

func unwrap(o object) []object {
	if !o.IsList() {
		return []object{o}
	}
	var objects []object
	for _, content := range o.Object["items"].([]any) {
		item := &unstructured.Unstructured{Object: content.(map[string]any)}
		if item.GetKind() == "" {
			item.SetKind(strings.TrimSuffix(o.GetKind(), "List"))
		}
		objects = append(objects, unwrap(item)...)
	}
	return objects
}

func title(o object) string { return o.GetKind() + "/" + o.GetName() }

func isCopy(o object) bool { return o.GetLabels()["keyturn.dev/pinned"] == "true" }

// storedContent returns a Secret or a ConfigMap as the API server would store it.
func storedContent(t testing.TB, o object) map[string]string {
	content := map[string]string{}
	if o.GetKind() == "Secret" {
		content["(type)"] = "Opaque"
		if kind, _ := o.Object["type"].(string); kind != "" {
			content["(type)"] = kind
		}
	}
	for _, field := range []string{"data", "binaryData", "stringData"} {
		values, _ := o.Object[field].(map[string]any)
		for key, value := range values {
			if content[key] = ""; value != nil {
				content[key] = fmt.Sprint(value)
			}
			if field == "binaryData" || (field == "data" && o.GetKind() == "Secret") {
				decoded, err := base64.StdEncoding.DecodeString(content[key])
				if err != nil {
					t.Fatalf("%s: %v", title(o), err)
				}
				content[key] = string(decoded)
			}
		}
	}
	return content
}

// referencePath matches the places that may be pointed at a copy, and captures the kind.
var referencePath = regexp.MustCompile(`(?i)(secret|configMap)(KeyRef\.name|Ref\.name|\.name|Name|s\.\d+\.name)$`)

// judge compares an input and the output of a first run over it.
type judge struct {
	t         testing.TB
	namespace string
	// copies has each copy's source, by "kind namespace name" in lower case.
	copies map[string]string
	used   map[string]bool
}

// checkMeaning proves that each rewritten reference resolves to an immutable copy
// with equal content, and that nothing else changed but keyturn's annotations.
func checkMeaning(t testing.TB, input, output []byte, namespace string, added []string) {
	t.Helper()
	j := judge{t: t, namespace: namespace, copies: map[string]string{}, used: map[string]bool{}}
	before := slices.DeleteFunc(readObjects(t, input), func(o object) bool { return o.GetAPIVersion() == "keyturn.dev/v1" })
	all := readObjects(t, output)
	var after []object
	for i, o := range all {
		if isCopy(o) && i > 0 && all[i-1].GetAnnotations()["keyturn.dev/current"] == o.GetName() {
			j.checkCopy(o, all[i-1])
		} else if !slices.Contains(added, title(o)) {
			after = append(after, o)
		}
	}
	if len(after) != len(before) {
		t.Fatalf("%d objects went in, and %d came out besides copies and the chain", len(before), len(after))
	}
	for i := range before {
		j.compare(after[i], "", before[i].Object, after[i].Object)
	}
	for key := range j.copies {
		if !j.used[key] {
			t.Errorf("nothing reads the copy %s", key)
		}
	}
}

func (j judge) key(kind string, o object, name string) string {
	namespace := o.GetNamespace()
	if namespace == "" {
		namespace = j.namespace
	}
	return strings.ToLower(kind) + " " + namespace + " " + name
}

func (j judge) checkCopy(made, original object) {
	source := made.GetAnnotations()["keyturn.dev/source"]
	if made.Object["immutable"] != true || source != original.GetName() || made.GetNamespace() != original.GetNamespace() || made.Object["stringData"] != nil {
		j.t.Errorf("%s is not an immutable copy of %s", title(made), title(original))
	}
	if !maps.Equal(storedContent(j.t, made), storedContent(j.t, original)) {
		j.t.Errorf("%s and %s differ in content", title(made), title(original))
	}
	j.copies[j.key(made.GetKind(), made, made.GetName())] = source
}

var ownAnnotation = regexp.MustCompile(`\.metadata\.annotations\.keyturn\.dev/(current|follow|tls-hash|encrypted-hash|content-hash|not-copied)$`)

func (j judge) compare(in object, path string, before, after any) {
	if reflect.DeepEqual(before, after) {
		return
	}
	beforeMap, wasMap := before.(map[string]any)
	switch after := after.(type) {
	case map[string]any:
		canAppear := before == nil && (strings.HasSuffix(path, ".metadata") || strings.HasSuffix(path, ".annotations"))
		if wasMap || canAppear {
			for _, key := range slices.Concat(slices.Collect(maps.Keys(beforeMap)), slices.Collect(maps.Keys(after))) {
				j.compare(in, path+"."+key, beforeMap[key], after[key])
			}
			return
		}
	case []any:
		if before, _ := before.([]any); len(before) == len(after) {
			for i := range after {
				j.compare(in, fmt.Sprint(path, ".", i), before[i], after[i])
			}
			return
		}
	case string:
		if ownAnnotation.MatchString(path) {
			return
		}
		if kind := referencePath.FindStringSubmatch(path); kind != nil && j.copies[j.key(kind[1], in, after)] == before {
			j.used[j.key(kind[1], in, after)] = true
			return
		}
	}
	j.t.Errorf("%s: %s changed from %v to %v", title(in), path, before, after)
}

var documentMarker = regexp.MustCompile(`(?m)^---\n`)

// checkBytes proves, for block YAML, that a document whose meaning is the same has
// the same bytes, and that any other differs only in lines which had to change.
func checkBytes(t testing.TB, input, output []byte) {
	t.Helper()
	before := documentMarker.Split(string(input), -1)
	after := slices.DeleteFunc(documentMarker.Split(string(output), -1), func(text string) bool {
		return strings.Contains(text, "keyturn.dev/pinned") && slices.ContainsFunc(readObjects(t, []byte(text)), isCopy)
	})
	if len(before) != len(after) {
		t.Fatalf("%d documents went in, and %d came out besides copies", len(before), len(after))
	}
	for i := range before {
		if before[i] == after[i] {
			continue
		}
		if reflect.DeepEqual(readObjects(t, []byte(before[i])), readObjects(t, []byte(after[i]))) {
			t.Errorf("document %d means the same but its bytes changed", i)
		}
		if diff := cmp.Diff(linesNotKeyturns(before[i]), linesNotKeyturns(after[i])); diff != "" {
			t.Errorf("document %d changed in other lines:\n%s", i, diff)
		}
	}
}

var (
	copySuffix  = regexp.MustCompile(`-[0-9a-f]{10}\b`)
	keyturnLine = regexp.MustCompile(`^\s*(keyturn\.dev/.*|(annotations|metadata):\s*(null|\{.*\})?|null|\{.*keyturn\.dev/.*\}|\{\})\s*$`)
)

func linesNotKeyturns(text string) []string {
	return slices.DeleteFunc(strings.Split(copySuffix.ReplaceAllString(text, ""), "\n"), keyturnLine.MatchString)
}

func mustRun(t testing.TB, opts render.Options, input string) (string, *render.Report) {
	t.Helper()
	opts.Defaults.NoHashKey = new(true) // so that names are the same as in the docs
	output, report, err := render.Run(opts, render.Input{Data: []byte(input)})
	if err != nil {
		t.Fatal(err)
	}
	return string(output), report
}

func checkSecondPass(t testing.TB, opts render.Options, output string) {
	t.Helper()
	if again, _ := mustRun(t, opts, output); again != output {
		t.Errorf("a second pass changed the output:\n%s", cmp.Diff(output, again))
	}
}

func asJSON[T any](t testing.TB, value T) string {
	t.Helper()
	text, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func stringAt(o object, path ...string) string {
	text, _, _ := unstructured.NestedString(o.Object, path...)
	return text
}

// certificateIn decodes a Certificate strictly, with cert-manager's own type.
func certificateIn(t testing.TB, output, name string) cmapi.Certificate {
	t.Helper()
	var certificate cmapi.Certificate
	for _, o := range readObjects(t, []byte(output)) {
		if title(o) == "Certificate/"+name {
			if err := utilyaml.UnmarshalStrict([]byte(asJSON(t, o.Object)), &certificate); err != nil {
				t.Fatal(err)
			}
			return certificate
		}
	}
	t.Fatalf("no Certificate %s in:\n%s", name, output)
	return certificate
}
