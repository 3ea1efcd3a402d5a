package diff

import (
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"keyturn.dev/keyturn/internal/testkit"
	"keyturn.dev/keyturn/render"
)

// renderedStream decodes documents on demand. Most are the same from one change to the next.
type renderedStream struct {
	t       *testing.T
	decoded map[string]*unstructured.Unstructured
}

var marker = regexp.MustCompile(`(?m)^---\n`)

func (s renderedStream) decode(document string) *unstructured.Unstructured {
	if s.decoded[document] == nil {
		o := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte(document), &o.Object); err != nil {
			s.t.Fatal(err)
		}
		s.decoded[document] = o
	}
	return s.decoded[document]
}

// specs returns each object's spec. The filter changes nothing there but pod templates.
func (s renderedStream) specs(text string) map[string]any {
	specs := map[string]any{}
	for _, document := range marker.Split(text, -1) {
		if o := s.decode(document); o.Object["spec"] != nil {
			specs[o.GetKind()+"/"+o.GetName()] = o.Object["spec"]
		}
	}
	return specs
}

// withNewKey gives the named Secret one more key.
func (s renderedStream) withNewKey(text, name string) string {
	documents := marker.Split(text, -1)
	for i, document := range documents {
		if o := s.decode(document).DeepCopy(); o.GetKind() == "Secret" && o.GetName() == name {
			values, _ := o.Object["stringData"].(map[string]any)
			if values == nil {
				values = map[string]any{}
			}
			values["added"], o.Object["stringData"] = "value", values
			changed, err := yaml.Marshal(o.Object)
			if err != nil {
				s.t.Fatal(err)
			}
			documents[i] = string(changed)
		}
	}
	return strings.Join(documents, "---\n")
}

func TestCorpusRollsMatchTheFilter(t *testing.T) {
	testkit.EachStream(t, func(t *testing.T, _, input string) {
		input = testkit.WithoutCRDs(input)
		output, report, err := render.Run(render.Options{Config: inApps}, render.Input{Data: []byte(input)})
		if err != nil {
			t.Fatal(err)
		}
		if got := lines(compare(t, string(output), input, false)); got != nil {
			t.Errorf("with no change: %q", got)
		}
		s := renderedStream{t, map[string]*unstructured.Unstructured{}}
		before := s.specs(string(output))
		for _, secret := range report.Secrets {
			if secret.Copy == "" {
				continue
			}
			changed := s.withNewKey(input, secret.Name)
			var want, got []string
			for title, spec := range s.specs(filtered(t, changed)) {
				if !reflect.DeepEqual(before[title], spec) {
					want = append(want, title)
				}
			}
			for _, roll := range compare(t, input, changed, false).Rolls {
				got = append(got, roll.Workload)
				if len(roll.Causes) != 1 || roll.Causes[0].Secret != secret.Name || !slices.Equal(roll.Causes[0].Keys, []string{"added"}) {
					t.Errorf("%s rolls for %v, not for %s", roll.Workload, roll.Causes, secret.Name)
				}
			}
			slices.Sort(want)
			slices.Sort(got)
			if diff := cmp.Diff(want, got); diff != "" || want == nil {
				t.Errorf("changing %s rolls %q (-filter +diff):\n%s", secret.Name, want, diff)
			}
		}
	})
}
