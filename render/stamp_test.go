package render_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"keyturn.dev/keyturn/internal/testkit"
	"keyturn.dev/keyturn/render"
)

const keep = "helm.sh/resource-policy: keep"

var (
	forOldHelm = render.Options{HelmVersion: "v3.19.0", Config: render.Config{Namespace: "apps"}}
	readDB     = secret("db", "stringData: {password: one}") + mounting("db")
)

func TestEachHelmKeepsCopiesOrGetsNone(t *testing.T) {
	for version, keeps := range map[string]bool{
		"v3.8.2": false, "v3.19.0+g1234567": false, "v3.21.9": false, "v3.22": false, "v3.22.0": false, "v3.22.1": true, "3.23.0": true,
		"v4.0.4": false, "v4.0.5": true, "v4.1.3": false, "v4.2.0-rc.1": true, "v5.0.0": true, "unknown": false,
	} {
		output, report := mustRun(t, render.Options{HelmVersion: version, Strict: true}, readDB)
		s := report.Secrets[0]
		if strings.Contains(output, keep) != keeps || (s.Copy != "") != keeps || s.Stamped == keeps ||
			strings.Contains(output, "keyturn.dev/not-copied: old-helm") == keeps || strings.Contains(output, "keyturn.dev/content-hash") == keeps {
			t.Errorf("%s gave:\n%s", version, output)
		}
	}
}

func TestRetainIsTheUsersChoice(t *testing.T) {
	for _, version := range []string{"3.19.0", "3.22.1"} {
		for retain, keeps := range map[string]bool{"[helm]": true, "[none]": false, "[]": false} {
			output, report := mustRun(t, render.Options{HelmVersion: version}, readDB+configDocument("retain: "+retain))
			if report.Secrets[0].Copy == "" || strings.Contains(output, keep) != keeps {
				t.Errorf("%s with %s gave:\n%s", version, retain, output)
			}
		}
	}
}

func TestAPostRendererKnowsTheHelmThatIsLinkedIn(t *testing.T) {
	program := exec.Command("go", "run", "./testdata/sdk")
	program.Env = append(program.Environ(), "CGO_ENABLED=0") // as the programs are built, so that the cache serves
	program.Stdin = strings.NewReader(readDB)
	if output, err := program.CombinedOutput(); err != nil || !strings.Contains(string(output), keep) {
		t.Errorf("%v\n%s", err, output)
	}
}

func TestASecondRunForAnotherHelmEqualsAFirst(t *testing.T) {
	newHelm := render.Options{HelmVersion: "3.22.1", Config: forOldHelm.Config}
	stamped, want := mustRun(t, forOldHelm, readDB)
	copied, _ := mustRun(t, newHelm, readDB)
	// This is how explain sees an installed release.
	checkSecondPass(t, inApps, stamped)
	if again, got := mustRun(t, forOldHelm, copied); asJSON(t, got) != asJSON(t, want) || strings.Contains(again, "db-") {
		t.Errorf("from copies to a hash:\n%s", again)
	}
	if again, _ := mustRun(t, newHelm, stamped); !strings.Contains(again, keep) || strings.Contains(again, "not-copied") || strings.Contains(again, "content-hash") {
		t.Errorf("from a hash to copies:\n%s", again)
	}
}

func contentHash(t *testing.T, opts render.Options, input string) string {
	t.Helper()
	output, report := mustRun(t, opts, input)
	checkSecondPass(t, opts, output)
	hash := report.Workloads[0].ContentHash
	if hash != "" && !strings.Contains(output, `keyturn.dev/content-hash: "`+hash+`"`) {
		t.Errorf("the hash %s is not in:\n%s", hash, output)
	}
	return hash
}

var restricting = resource("v1", "ServiceAccount", `name: default, annotations: {kubernetes.io/enforce-mountable-secrets: "true"}`, "secrets: []")

func TestWhatCannotBeCopiedStillRollsItsReaders(t *testing.T) {
	inNamespace := func(namespace, value string) string {
		return secret("db", "  namespace: "+namespace+"\nstringData: {password: "+value+"}")
	}
	for name, c := range map[string]struct {
		opts  render.Options
		input string
	}{
		"old-helm":          {forOldHelm, readDB},
		"too-large":         {inApps, secret("db", "stringData: {password: one, k: "+strings.Repeat("x", 129<<10)+"}") + mounting("db")},
		"no room":           {inApps, strings.Replace(keystores(fromHelm4, 100, 90, 90, 90), "data: {", "stringData: {password: one}\ndata: {", 1)},
		"restricted":        {inApps, readDB + restricting},
		"namespace-unknown": {render.Options{}, inNamespace("apps", "one") + mounting("db")},
		"a second namesake": {render.Options{}, inNamespace("a", "other") + inNamespace("b", "one") + mounting("db")},
		"duplicate":         {inApps, secret("db", "stringData: {password: other}") + readDB},
		"missing-key":       {inApps, secret("db", "stringData: {password: one}") + deployment("volumes: [{secret: {secretName: db, items: [{key: k}]}}]")},
	} {
		keyed := c.opts
		keyed.HashKey = []byte("pepper")
		hash := contentHash(t, c.opts, c.input)
		if hash == "" || hash == contentHash(t, c.opts, strings.Replace(c.input, "password: one", "password: two", 1)) || hash == contentHash(t, keyed, c.input) {
			t.Errorf("%s: the hash %q is the same for another value, or with a key", name, hash)
		}
		if respelled := contentHash(t, c.opts, strings.Replace(c.input, "password: one", `"password": 'one'`, 1)); respelled != hash {
			t.Errorf("%s: the hash depends on spelling", name)
		}
	}
}

func TestNoHashForContentThatPodsWillNotGet(t *testing.T) {
	random := inApps
	random.Rerender = []render.Input{{Data: []byte(strings.Replace(readDB, "one", "two", 1))}}
	for name, c := range map[string]struct {
		opts  render.Options
		input string
	}{
		"restricted, and random":     {random, readDB + restricting},
		"restricted, and unresolved": {inApps, strings.Replace(readDB, "one", `"${PASSWORD}"`, 1) + restricting},
		"opted out":                  {forOldHelm, withMarks(`annotations: {keyturn.dev/pin: "false"}`)},
		"produced":                   {forOldHelm, withMarks(`annotations: {sealedsecrets.bitnami.com/patch: "true"}`)},
	} {
		if hash := contentHash(t, c.opts, c.input); hash != "" {
			t.Errorf("%s: got the hash %s", name, hash)
		}
	}
}

func TestAReaderWithNoPlaceForTheHashIsNamed(t *testing.T) {
	pool := resource("example.com/v1", "Pool", "name: a", "spec: {template: {spec: {containers: [{envFrom: [{secretRef: {name: db}}]}]}}}")
	if _, report := mustRun(t, forOldHelm, readDB+pool); !strings.HasPrefix(strings.Join(report.Secrets[0].Notes, ""), "nothing rolls Pool/a, ") {
		t.Errorf("got %s", asJSON(t, report.Secrets))
	}
}

// Under an old Helm, a workload has a hash exactly if it would have had a copy.
func TestCorpusUnderAnOldHelm(t *testing.T) {
	testkit.EachStream(t, func(t *testing.T, _, input string) {
		input = testkit.WithoutCRDs(input)
		_, pinned := mustRun(t, inApps, input)
		output, stamped := mustRun(t, forOldHelm, input)
		if !slices.EqualFunc(pinned.Workloads, stamped.Workloads, func(p, s render.WorkloadReport) bool {
			return (len(p.Copies) > 0) == (s.ContentHash != "") && len(s.Copies) == 0 && p.TLSHash == s.TLSHash && slices.Equal(p.Follow, s.Follow)
		}) {
			t.Errorf("with copies: %s\nwithout: %s", asJSON(t, pinned.Workloads), asJSON(t, stamped.Workloads))
		}
		checkMeaning(t, []byte(input), []byte(output), "apps", nil)
	})
}
