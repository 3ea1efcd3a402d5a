package marks

import (
	"slices"
	"strings"
	"testing"

	"keyturn.dev/keyturn/internal/shared/refs"
)

func TestNameList(t *testing.T) {
	for text, want := range map[string]string{
		"":                             "",
		"b, secret/a ,ConfigMap/c,,b,": "configmap/c,secret/a,secret/b",
		"api-only,*":                   "*,secret/api-only",
		"Secret/*, configmap/*,db":     "configmap/*,secret/*,secret/db",
	} {
		list, err := ParseNameList(text)
		if err != nil || list.String() != want {
			t.Errorf("ParseNameList(%q) = %q, %v; want %q", text, list, err, want)
		}
	}
}

func TestNameListKeepsGoodEntriesBesideBadOnes(t *testing.T) {
	for _, bad := range []string{"secrets/b", "secret/", "other/secret/b", "db-*", "b c"} {
		list, err := ParseNameList(bad + ",a")
		if err == nil || !strings.Contains(err.Error(), bad) || list.String() != "secret/a" {
			t.Errorf("ParseNameList(%q) = %q, %v", bad+",a", list, err)
		}
	}
}

func TestConsumersRoundTrip(t *testing.T) {
	rollout := Consumer{refs.GroupKind{Group: "argoproj.io", Kind: "Rollout"}, "web.v2"}
	core := Consumer{refs.GroupKind{Kind: "ServiceAccount"}, "app"}
	text := FormatConsumers([]Consumer{core, rollout, rollout})
	if want := "Rollout.argoproj.io/web.v2,ServiceAccount/app"; text != want {
		t.Fatalf("got %q, want %q", text, want)
	}
	if got, err := ParseConsumers(text); err != nil || !slices.Equal(got, []Consumer{rollout, core}) {
		t.Errorf("got %v, %v", got, err)
	}
	if _, err := ParseConsumers("Rollout.argoproj.io"); err == nil {
		t.Error("an entry with no name gave no error")
	}
}

func TestAWildcardCoversItsKindOnly(t *testing.T) {
	list, err := ParseNameList("secret/*")
	if err != nil || !list.Has(Name{"Secret", "db"}) || list.Has(Name{"ConfigMap", "db"}) {
		t.Errorf("got %+v, %v", list, err)
	}
}
