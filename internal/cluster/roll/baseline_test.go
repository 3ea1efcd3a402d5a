package roll_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/clustertest"
	"keyturn.dev/keyturn/internal/cluster/roll"
)

func frozenWorld(t *testing.T, password string) *world {
	w := newWorld(t, `keyturn.dev/follow: "*,many"`,
		"{secret: {secretName: db, optional: true, items: [{key: password}, {key: user}]}}, {secret: {secretName: absent, optional: true}}, "+wholeTLS)
	w.set("db", "password", password, "unread", "x")
	w.set("tls", "ca.crt", "ca")
	var many []string
	for i := range 65 {
		many = append(many, fmt.Sprint("key", i), "value")
	}
	w.set("many", many...)
	return w
}

// Clusters hold baselines and live hashes. If either changed, an upgrade of
// keyturn would roll every followed workload, so these have no -update.
func TestTheStoredFormatsAreFrozen(t *testing.T) {
	golden, err := os.ReadFile("testdata/baseline-v1.json")
	clustertest.Must(t, err)
	const liveHash = "c8f17837b646ed2fe5f0797cc3425147"

	w := frozenWorld(t, "hunter1")
	w.expect("")
	w.set("db", "password", "hunter2")
	w.expect("secret/db changed (password)")
	if got := string(w.facts.Baseline.Encode()) + "\n"; got != string(golden) {
		t.Errorf("the baseline is\n%swant\n%s", got, golden)
	}
	if got := w.facts.Workload.Workload.LiveHash; got != liveHash {
		t.Errorf("the live-hash is %s, want %s", got, liveHash)
	}

	upgraded := frozenWorld(t, "hunter2")
	upgraded.facts.Baseline, err = roll.ParseBaseline(golden)
	clustertest.Must(t, err)
	if d := upgraded.decide(); d.Due() || d.Note != nil {
		t.Errorf("a stored baseline gives the roll %q and the note %v", d.LiveHash, d.Note)
	}
}

func TestTheSaltHidesEqualValues(t *testing.T) {
	a, b := frozenWorld(t, "hunter2"), frozenWorld(t, "hunter2")
	b.facts.Salt[0]++
	if got := a.decide().Note.Objects["secret/db"].Keys["password"]; got == b.decide().Note.Objects["secret/db"].Keys["password"] {
		t.Errorf("both salts give %s", got)
	}
}

func TestBaselineName(t *testing.T) {
	if got := roll.BaselineName(cluster.Key{Kind: "StatefulSet", Name: "db"}).Name; got != "keyturn.statefulset.db" {
		t.Errorf("got %s", got)
	}
	stem := strings.Repeat("a", 200) + "." + strings.Repeat("b", 51)
	first, second := roll.BaselineName(cluster.Key{Kind: "Deployment", Name: stem + "1"}), roll.BaselineName(cluster.Key{Kind: "Deployment", Name: stem + "2"})
	if faults := validation.IsDNS1123Subdomain(first.Name); first == second || len(faults) > 0 {
		t.Errorf("long names give %s and %s: %v", first, second, faults)
	}
}

func TestParseBaselineRefuses(t *testing.T) {
	for text, newer := range map[string]bool{"": false, "hunter2": false, `{"version":1,"salt":"AA=="}`: false, `{"salt":7,"version":2}`: true} {
		_, err := roll.ParseBaseline([]byte(text))
		if err == nil || errors.Is(err, roll.ErrNewerBaseline) != newer || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gives %v", text, err)
		}
	}
}
